-- Keys whose equality is not that of plain text or integers.
--: schema
CREATE SCHEMA extras;
CREATE EXTENSION citext SCHEMA extras;
CREATE EXTENSION ltree SCHEMA extras;
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE DOMAIN feeling AS mood;
CREATE DOMAIN numbers AS int[];
CREATE TYPE spot AS (x int, label text);
CREATE TABLE by_array (k text[] PRIMARY KEY, v int);
CREATE TABLE by_array_domain (k numbers PRIMARY KEY, v int);
CREATE TABLE by_composite (k spot PRIMARY KEY, v int);
CREATE TABLE by_enum_domain (t feeling, u int, v int, PRIMARY KEY (u, t));
CREATE TABLE by_bits (k bit(9) PRIMARY KEY, v int);
CREATE TABLE by_char (k char(6) PRIMARY KEY, v int);
CREATE TABLE by_citext (k extras.citext PRIMARY KEY, v int);
CREATE TABLE by_ltree (k extras.ltree PRIMARY KEY, v int);
CREATE TABLE by_range (k int4range PRIMARY KEY, v int);
CREATE TABLE by_numeric (k numeric PRIMARY KEY, v int);
CREATE TABLE by_cidr (k cidr PRIMARY KEY, v int);
CREATE TABLE by_regclass (k regclass, u int, v int, PRIMARY KEY (k, u));
CREATE FUNCTION fill(low int, high int) RETURNS void LANGUAGE sql AS $$
	INSERT INTO by_array SELECT ARRAY[g::text, NULL, '\'], g FROM generate_series(low, high) g;
	INSERT INTO by_array_domain SELECT ARRAY[g, g], g FROM generate_series(low, high) g;
	INSERT INTO by_composite SELECT ROW(g, CASE WHEN g % 2 = 0 THEN ',' END)::spot, g FROM generate_series(low, high) g;
	INSERT INTO by_enum_domain SELECT 'low', g, g FROM generate_series(low, high) g;
	INSERT INTO by_bits SELECT g::bit(9), g FROM generate_series(low, high) g;
	INSERT INTO by_char SELECT g, g FROM generate_series(low, high) g;
	INSERT INTO by_citext SELECT 'Key' || g, g FROM generate_series(low, high) g;
	INSERT INTO by_ltree SELECT ('a.n' || g)::extras.ltree, g FROM generate_series(low, high) g;
	INSERT INTO by_range SELECT int4range(g, NULL), g FROM generate_series(low, high) g;
	INSERT INTO by_numeric SELECT g, g FROM generate_series(low, high) g;
	INSERT INTO by_cidr SELECT ('10.0.' || g || '.0/24')::cidr, g FROM generate_series(low, high) g;
	INSERT INTO by_regclass SELECT 'by_bits', g, g FROM generate_series(low, high) g;
$$;
CREATE FUNCTION on_each(statement text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE name text;
BEGIN
	FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
		EXECUTE format(statement, name);
	END LOOP;
END $$;
--: source
SELECT fill(1, 80);
--: change
SELECT fill(81, 160), on_each('UPDATE %I SET v = -v WHERE v %% 2 = 0'), on_each('DELETE FROM %I WHERE v %% 5 = 0');
--: change
SELECT on_each('UPDATE %I SET v = 0 WHERE v = 1');
UPDATE by_citext SET k = upper(k) WHERE v > 70;
DELETE FROM by_numeric WHERE k = 3;
INSERT INTO by_numeric VALUES (3.00, 3);
UPDATE by_numeric SET v = 4 WHERE k = 3;
