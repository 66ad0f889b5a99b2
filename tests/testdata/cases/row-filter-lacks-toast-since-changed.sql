-- An update that enters a row filter arrives without its large value, and the row has changed or gone since.
--: needs 15 14
--: flags --publication visible
--: unequal
--: schema
CREATE TABLE note (id int, shown bool, title text, remark text, body text, PRIMARY KEY (id, shown));
ALTER TABLE note ALTER body SET STORAGE EXTERNAL;
--: source
INSERT INTO note SELECT g, g = 1, '', NULL, repeat('b', 3000) || g FROM generate_series(1, 5) g;
CREATE PUBLICATION visible FOR TABLE note WHERE (shown);
--: change
UPDATE note SET shown = NOT shown WHERE id <= 4;
UPDATE note SET title = 'later' WHERE id = 2;
DELETE FROM note WHERE id = 3;
--: compare
SELECT id, title, remark IS NULL, md5(body) FROM note WHERE shown ORDER BY id
--: expect
SELECT bool_and(shown) FROM note
