-- Sub-partitions with their indexes and foreign keys, and a leaf that is truncated by itself.
--: schema
CREATE TABLE event (id bigint GENERATED ALWAYS AS IDENTITY, zone int, note text, PRIMARY KEY (id, zone)) PARTITION BY LIST (zone);
CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1) PARTITION BY HASH (id);
CREATE TABLE event_1a PARTITION OF event_1 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE event_1b PARTITION OF event_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE event_rest PARTITION OF event DEFAULT;
CREATE INDEX ON event (note);
CREATE TABLE zone (id int PRIMARY KEY);
ALTER TABLE event ADD FOREIGN KEY (zone) REFERENCES zone;
--: source
INSERT INTO zone VALUES (0), (1), (2);
INSERT INTO event (zone) SELECT g % 3 FROM generate_series(1, 90) g;
--: change
UPDATE event SET zone = 1, note = 'moved' WHERE zone = 2;
--: change
TRUNCATE event_1a;
INSERT INTO event (zone) SELECT g % 3 FROM generate_series(1, 400) g;
--: compare
SELECT indexrelid::regclass::text, indisvalid FROM pg_index WHERE indrelid::regclass::text LIKE 'event%' ORDER BY 1
--: expect
SELECT count(*) = 5 AND bool_and(convalidated) FROM pg_constraint WHERE contype = 'f'
