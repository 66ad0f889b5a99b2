--: schema
CREATE TABLE event (id serial, n int DEFAULT 0, k int DEFAULT 1, a varchar(5), old int NOT NULL DEFAULT 0, PRIMARY KEY (id, k)) PARTITION BY LIST (k);
CREATE INDEX ON event (a);
CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1);
CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2);
CREATE TABLE event_rest PARTITION OF event DEFAULT;
CREATE TABLE outsider (k int NOT NULL, id int NOT NULL, old int NOT NULL, a varchar(5), n int, PRIMARY KEY (id, k));
ALTER TABLE outsider RENAME n TO m;
INSERT INTO event (k) VALUES (2), (3), (3), (9);
INSERT INTO outsider VALUES (4, 1, 0);
CREATE TABLE parent (id serial PRIMARY KEY, n int DEFAULT 0, a int DEFAULT 1);
CREATE TABLE child (own text, PRIMARY KEY (id)) INHERITS (parent);
CREATE TABLE leaver (PRIMARY KEY (id)) INHERITS (parent);
CREATE TABLE joiner (LIKE parent INCLUDING ALL);
--: change
CREATE TABLE vacant (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY);
INSERT INTO scratch VALUES (1);
--: change
ALTER TABLE vacant ADD note text;
ALTER TABLE scratch SET LOGGED;
ALTER TABLE leaver NO INHERIT parent;
ALTER TABLE joiner INHERIT parent;
CREATE TABLE event_3 (LIKE event INCLUDING ALL);
WITH moved AS (DELETE FROM event_rest WHERE k = 3 RETURNING *) INSERT INTO event_3 TABLE moved;
ALTER TABLE event ATTACH PARTITION event_3 FOR VALUES IN (3);
CREATE TABLE event_5 PARTITION OF event FOR VALUES IN (5);
ALTER TABLE event DETACH PARTITION event_2;
INSERT INTO event_2 (k) VALUES (77);
ALTER TABLE outsider RENAME m TO n;
ALTER TABLE event ATTACH PARTITION outsider FOR VALUES IN (4);
INSERT INTO event (k) VALUES (2), (3), (4), (5);
ALTER TABLE parent ADD level int DEFAULT 7;
-- This makes the parent forget what its old rows were given, and not the child.
CLUSTER parent USING parent_pkey;
CREATE TABLE log (id serial, n int DEFAULT 0, PRIMARY KEY (id)) PARTITION BY HASH (id);
CREATE TABLE log_0 PARTITION OF log FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE log_1 PARTITION OF log FOR VALUES WITH (MODULUS 2, REMAINDER 1);
--: change
ALTER TABLE event ADD level int NOT NULL DEFAULT 7, ALTER a TYPE text;
ALTER TABLE event RENAME a TO b;
INSERT INTO event (k, b) SELECT k, 'longer than before' FROM generate_series(1, 6) k;
ALTER TABLE parent RENAME a TO b;
ALTER TABLE parent ALTER b TYPE bigint USING b + 1;
ALTER TABLE log ADD token float DEFAULT random();
CREATE TABLE second_child (PRIMARY KEY (id)) INHERITS (parent);
--: compare
SELECT indrelid::regclass::text, count(*), bool_and(indisvalid) FROM pg_index WHERE indrelid::regclass::text ~ '^(event|log)' GROUP BY 1 ORDER BY 1
--: compare
SELECT relpersistence FROM pg_class WHERE relname = 'scratch'
