-- The target has one plain table for a partitioned one, and the user has made no publication.
--: unequal
--: source
CREATE TABLE reading (id serial, zone int, note text, PRIMARY KEY (id, zone)) PARTITION BY RANGE (zone);
CREATE TABLE reading_low PARTITION OF reading FOR VALUES FROM (0) TO (5);
CREATE TABLE reading_high (note text, zone int NOT NULL, id int NOT NULL);
ALTER TABLE reading ATTACH PARTITION reading_high DEFAULT;
INSERT INTO reading (zone) SELECT g % 10 FROM generate_series(1, 100) g;
--: target
CREATE TABLE reading (id serial, zone int, note text, PRIMARY KEY (id, zone));
--: change
INSERT INTO reading (zone) SELECT g % 10 FROM generate_series(1, 100) g;
UPDATE reading SET note = 'seen' WHERE id % 2 = 0;
--: change
UPDATE reading SET zone = 9 - zone WHERE id % 3 = 0;
DELETE FROM reading WHERE id % 7 = 0;
--: compare
SELECT id, zone, note FROM reading ORDER BY id
--: compare
SELECT last_value FROM reading_id_seq
