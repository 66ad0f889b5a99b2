-- A virtual column is never streamed or written.
--: needs 18 18
--: schema
CREATE TABLE box (id int PRIMARY KEY, area int GENERATED ALWAYS AS (side * side) VIRTUAL, side int);
--: source
INSERT INTO box (id, side) VALUES (0, 3);
--: change
INSERT INTO box (id, side) SELECT g, g FROM generate_series(1, 100) g;
UPDATE box SET side = side + 1;
DELETE FROM box WHERE id = 7;
--: compare
SELECT sum(area) FROM box
