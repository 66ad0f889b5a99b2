-- From PostgreSQL 18 a stored generated column is streamed, and may be what identifies a row.
--: needs 18 14
--: schema
CREATE TABLE keyed (n int, id int GENERATED ALWAYS AS (n * 2) STORED PRIMARY KEY, note text);
CREATE TABLE whole (n int, twice int GENERATED ALWAYS AS (n * 2) STORED);
ALTER TABLE whole REPLICA IDENTITY FULL;
--: source
INSERT INTO keyed (n) SELECT generate_series(1, 80);
INSERT INTO whole VALUES (1), (1), (NULL);
--: change
INSERT INTO keyed (n) SELECT generate_series(81, 160);
UPDATE keyed SET note = 'seen';
DELETE FROM keyed WHERE n % 9 = 0;
--: change
UPDATE keyed SET n = -n WHERE n < 5;
UPDATE whole SET n = 2 WHERE n = 1;
DELETE FROM whole WHERE n IS NULL;
