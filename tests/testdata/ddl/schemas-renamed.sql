--: source
DO $$ DECLARE s text; BEGIN FOREACH s IN ARRAY '{blue,green,first,second,staging,live}'::text[] LOOP
	EXECUTE format('CREATE SCHEMA %1$s; CREATE TYPE %1$s.kind AS ENUM (%1$L);
		CREATE TABLE %1$s.item (id serial PRIMARY KEY, n int DEFAULT 0, kind %1$s.kind DEFAULT %1$L);
		CREATE FUNCTION %1$s.born() RETURNS text LANGUAGE sql AS $f$ SELECT %1$L $f$', s);
END LOOP; END $$;
CREATE TABLE first.leaver (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE first.gone (id int PRIMARY KEY);
--: change
ALTER SCHEMA blue RENAME TO passing; ALTER SCHEMA green RENAME TO blue; ALTER SCHEMA passing RENAME TO green;
DROP TABLE first.gone;
--: change
ALTER TABLE first.leaver SET SCHEMA public;
ALTER SCHEMA second RENAME TO third; ALTER SCHEMA first RENAME TO second;
CREATE SCHEMA first;
CREATE TABLE first.item (id serial PRIMARY KEY, n int DEFAULT 0);
-- The target keeps the old one, so this schema's tables move one by one.
DROP SCHEMA live CASCADE; ALTER SCHEMA staging RENAME TO live;
--: compare
SELECT blue.born(), green.born(), second.born(), third.born(), live.born()
--: expect
SELECT kept::text ~ 'table second.gone was dropped' FROM pgratchet.schema_report
