-- Every column has a binary form. Late in a set come values that have none here, so the rest of it goes as text.
--: schema
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE DOMAIN price AS numeric(8, 2) CHECK (VALUE <> 13.13);
CREATE TABLE item (id bigint PRIMARY KEY, small int2, yes bool, amount price, exact numeric, single real, double float8,
	day date, local timestamp(3), moment timestamptz, token uuid, bytes bytea, code char(4), name varchar(9), doc jsonb, state mood);
CREATE VIEW sample AS SELECT g::bigint AS id, (g - 200)::int2 AS small, nullif(g % 3, 2) = 1 AS yes, (g / 7.0)::price AS amount,
	CASE WHEN g % 200 = 150 THEN 'NaN' ELSE -10.0 ^ (g % 40 - 20) END AS exact, (1.0 / g)::real AS single,
	CASE WHEN g % 200 = 160 THEN '-Infinity' ELSE exp(g::float8) END AS double,
	CASE WHEN g % 200 = 170 THEN '0044-03-15 BC' ELSE date '1999-01-01' + 37 * g END AS day,
	(timestamp '1969-12-31' + g * interval '1:01:01.001')::timestamp(3) AS local,
	CASE WHEN g % 200 = 180 THEN 'infinity' ELSE timestamptz '2026-03-28 12:00+01' + g * interval '0:07:00.000007' END AS moment,
	md5(g::text)::uuid AS token, substr(int4send(g), g % 6) AS bytes, (g % 100)::char(4) AS code, nullif(g % 5, 0)::varchar(9) AS name,
	jsonb_build_object('g', g) AS doc, (enum_range(NULL::mood))[g % 3] AS state
FROM generate_series(1, 600) g;
--: change
INSERT INTO item SELECT * FROM sample WHERE id <= 100;
--: change
INSERT INTO item SELECT * FROM sample WHERE id > 100 AND id <= 340;
--: change
INSERT INTO item SELECT * FROM sample WHERE id > 340 AND id <= 400;
--: change
UPDATE item SET (small, amount, exact, single, double, day, local, moment, token, bytes, code, name, doc, state) = (
	SELECT small, amount, exact, single, double, day, local, moment, token, bytes, code, name, doc, state
	FROM sample WHERE sample.id = item.id + 200 + item.id % 2) WHERE id < 140;
--: change
UPDATE item SET yes = NOT yes WHERE id >= 140;
