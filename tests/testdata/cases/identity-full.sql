-- A whole-row identity, with a unique index that can stand in for it, with one that cannot, and with none.
--: schema
CREATE DOMAIN code AS varchar(5);
CREATE TYPE spot AS (x int, doc json);
CREATE TABLE keyed (id int NOT NULL UNIQUE, t text, c point, big text);
CREATE TABLE nullable (id int UNIQUE, t text, c point, big text);
CREATE TABLE bare (id int, t text, c point, big text, u code DEFAULT 'a', flags bit(3) DEFAULT '101', pad char(3) DEFAULT 'x',
	at spot DEFAULT ROW(NULL, NULL), n int GENERATED ALWAYS AS IDENTITY);
ALTER TABLE keyed REPLICA IDENTITY FULL, ALTER big SET STORAGE EXTERNAL;
ALTER TABLE nullable REPLICA IDENTITY FULL, ALTER big SET STORAGE EXTERNAL;
ALTER TABLE bare REPLICA IDENTITY FULL, ALTER big SET STORAGE EXTERNAL;
--: source
INSERT INTO keyed SELECT g, (ARRAY['', '\'])[g % 3], point(g % 2, 0.1), repeat('b', 3000) FROM generate_series(1, 90) g;
INSERT INTO nullable SELECT CASE WHEN id % 2 = 0 THEN id END, t, c, big FROM keyed;
INSERT INTO bare SELECT id % 4, t, c, big FROM keyed;
--: change
UPDATE keyed SET c = point(id, id);
UPDATE nullable SET t = 'was null' WHERE t IS NULL;
UPDATE bare SET at = NULL, u = NULL WHERE id = 1;
UPDATE bare SET n = DEFAULT WHERE id = 2;
--: change
UPDATE keyed SET id = -id WHERE id < 9;
DELETE FROM keyed WHERE id > 80;
DELETE FROM nullable WHERE ctid IN (SELECT ctid FROM nullable WHERE id IS NULL LIMIT 7);
UPDATE bare SET id = id;
DELETE FROM bare WHERE t = '';
