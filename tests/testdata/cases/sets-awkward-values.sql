-- Enough rows for COPY and for array statements, in columns named like the statements' aliases.
--: schema
CREATE TYPE mood AS ENUM ('low', 'high', E'odd\t\\one');
CREATE DOMAIN feeling AS mood;
CREATE DOMAIN code AS varchar(5) CHECK (VALUE <> 'no');
CREATE TYPE spot AS (x int, label text);
CREATE TABLE item (id int PRIMARY KEY, t text, u feeling, c code, c1 bit(3), removed char(4), kept "char",
	bytes bytea, list code[], at spot, doc json, amount numeric(6, 2), span interval day, owner regclass, bits varbit(9));
CREATE VIEW sample AS SELECT g AS id,
	(ARRAY['\.', '\N', E'a\tb', E'line\n\\.\nmore', E'\r', '\', '', NULL, 'NULL', '"{,}"', ' é '])[1 + g % 11] AS t,
	(enum_range(NULL::mood))[g % 4]::feeling AS u, (ARRAY['abcde', '', 'a  '])[g % 4]::code AS c, g::bit(3) AS c1,
	(ARRAY['a', '', 'abcd'])[g % 4]::char(4) AS removed, (ARRAY['\', 'x', ''])[g % 4]::"char" AS kept,
	int4send(g) AS bytes, ARRAY['\', NULL, '"']::code[] AS list,
	CASE g % 3 WHEN 0 THEN ROW(NULL, NULL)::spot WHEN 1 THEN ROW(g, '\"(')::spot END AS at,
	'{"a":  "\\ \t", "a": 1}'::json AS doc, g / 7.0 AS amount, g * interval '1 day' AS span,
	(ARRAY['item', '-']::regclass[])[g % 3] AS owner, g::bit(7)::varbit AS bits
FROM generate_series(1, 300) g;
--: source
INSERT INTO item SELECT * FROM sample WHERE id <= 100;
--: change
INSERT INTO item SELECT * FROM sample WHERE id > 100 AND id <= 280;
--: change
INSERT INTO item SELECT * FROM sample WHERE id > 280;
--: change
UPDATE item SET (t, u, c, c1, removed, kept, bytes, at, owner, bits) =
	(SELECT t, u, c, c1, removed, kept, bytes, at, owner, bits FROM sample WHERE sample.id = item.id + 1) WHERE id < 200;
DELETE FROM item WHERE id % 13 = 0;
