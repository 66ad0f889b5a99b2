-- All that the reader covers, in the forms that pg_dump prints differently.
CREATE SCHEMA "Odd schema" AUTHORIZATION pg_monitor;
GRANT USAGE ON SCHEMA "Odd schema" TO PUBLIC;
GRANT ALL ON SCHEMA public TO pg_signal_backend;
CREATE TYPE mood AS ENUM ('low', 'it''s high');
CREATE TYPE nothing AS ENUM ();
CREATE TYPE pair AS (a int, "B" text COLLATE "C");
CREATE TYPE span AS RANGE (subtype = float8, subtype_diff = float8mi);
CREATE TYPE "Odd schema".words AS RANGE (subtype = text, collation = "C", subtype_opclass = text_pattern_ops);
REVOKE ALL ON TYPE mood FROM PUBLIC;
CREATE DOMAIN positive AS int NOT NULL DEFAULT 1 CHECK (VALUE > 0) CONSTRAINT "Small" CHECK (VALUE < 99);
CREATE DOMAIN code AS varchar(9) COLLATE "C";
ALTER DOMAIN code ADD CONSTRAINT late CHECK (VALUE <> '') NOT VALID;
GRANT USAGE ON DOMAIN code TO pg_monitor;

CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, "Odd schema" SET work_mem = '8MB'
	AS $b$BEGIN RETURN NEW; /* $$ */ END$b$;
CREATE FUNCTION twice(n int DEFAULT 2, OUT r int) LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE COST 5 RETURN n * 2;
CREATE FUNCTION "Odd schema"."some rows"(VARIADIC m mood[]) RETURNS TABLE (a int) LANGUAGE sql STABLE LEAKPROOF ROWS 7 AS 'SELECT 1';
CREATE FUNCTION absolute(int) RETURNS int LANGUAGE internal AS 'int4abs';
REVOKE ALL ON FUNCTION twice FROM PUBLIC;
GRANT EXECUTE ON FUNCTION twice TO pg_monitor WITH GRANT OPTION;

CREATE TABLE item (
	id serial PRIMARY KEY,
	code code CHECK (code IN ('a', 'b')),
	state varchar COLLATE "C" NOT NULL DEFAULT 'new',
	gone int,
	price numeric(9, 2) DEFAULT twice(3),
	"select" mood[],
	doubled numeric GENERATED ALWAYS AS (price * 2) STORED,
	during span,
	UNIQUE (state) INCLUDE (price) WITH (fillfactor = 70) DEFERRABLE,
	EXCLUDE USING gist (during WITH &&) WHERE (id > 0)
) WITH (fillfactor = 80, toast.autovacuum_enabled = false);
ALTER TABLE item DROP gone, ALTER price SET STATISTICS 5, ALTER state SET STORAGE EXTERNAL, ALTER state SET (n_distinct = 3),
	ALTER state SET COMPRESSION pglz, ADD CONSTRAINT late CHECK (id > 0) NOT VALID, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY,
	CLUSTER ON item_pkey, REPLICA IDENTITY FULL;
CREATE POLICY own ON item AS RESTRICTIVE FOR UPDATE TO pg_monitor USING (state = CURRENT_USER) WITH CHECK (id > 0);
CREATE POLICY "any" ON item USING (true);
CREATE UNIQUE INDEX item_code ON item (lower(code)) WHERE state IN ('new', 'old');
ALTER INDEX item_code ALTER COLUMN 1 SET STATISTICS 9;
CREATE TRIGGER touch BEFORE UPDATE ON item FOR EACH ROW WHEN (NEW.state IN ('a', 'b')) EXECUTE FUNCTION touch();
ALTER TABLE item ENABLE ALWAYS TRIGGER touch;
GRANT ALL ON item TO pg_monitor;
GRANT SELECT, INSERT ON item TO pg_signal_backend WITH GRANT OPTION;
GRANT UPDATE (price, state), SELECT (price) ON item TO PUBLIC;
GRANT USAGE ON SEQUENCE item_id_seq TO pg_monitor;
SET ROLE pg_signal_backend;
GRANT SELECT ON item TO pg_read_all_stats;
RESET ROLE;

CREATE TABLE "Odd schema"."a line" (id int GENERATED ALWAYS AS IDENTITY (START 5 CYCLE), item int NOT NULL REFERENCES item, n positive);
CREATE UNIQUE INDEX by_item ON "Odd schema"."a line" (item);
ALTER TABLE "Odd schema"."a line" REPLICA IDENTITY USING INDEX by_item, OWNER TO pg_monitor;
REVOKE DELETE ON "Odd schema"."a line" FROM pg_monitor;
CREATE SEQUENCE down AS smallint INCREMENT -2 MINVALUE -90 CACHE 3;
CREATE UNLOGGED TABLE scratch ();
CREATE TABLE typed OF pair (a NOT NULL);

CREATE TABLE event (id int PRIMARY KEY, at date DEFAULT now() CHECK (at > '2000-01-01'), item int REFERENCES item) PARTITION BY RANGE (id);
CREATE TABLE event_low PARTITION OF event FOR VALUES FROM (0) TO (9);
CREATE TABLE event_rest PARTITION OF event DEFAULT;
CREATE INDEX ON event (at);
CREATE TRIGGER touch AFTER UPDATE ON event FOR EACH ROW EXECUTE FUNCTION touch();
ALTER TABLE event_low DISABLE TRIGGER touch;
CREATE TABLE note (event int REFERENCES event, body text NOT NULL DEFAULT '' CHECK (body <> 'x'), size int);
CREATE TABLE long_note (more text) INHERITS (note);
ALTER TABLE long_note ALTER body SET DEFAULT 'long';

CREATE FUNCTION items() RETURNS bigint LANGUAGE sql BEGIN ATOMIC SELECT count(id) FROM item; END;
CREATE PROCEDURE tidy(INOUT n int) LANGUAGE plpgsql AS 'BEGIN END';
CREATE VIEW cheap WITH (security_barrier) AS SELECT id, state FROM item WHERE price < 5 WITH LOCAL CHECK OPTION;
ALTER VIEW cheap ALTER state SET DEFAULT 'cheap';
CREATE VIEW cheaper AS SELECT id, items() FROM cheap;
CREATE TRIGGER instead INSTEAD OF UPDATE ON cheaper FOR EACH ROW EXECUTE FUNCTION touch();
CREATE MATERIALIZED VIEW totals WITH (fillfactor = 50) AS SELECT state, sum(price) FROM item GROUP BY 1;
CREATE INDEX totals_state ON totals (state);
GRANT SELECT ON totals, cheap TO pg_monitor;
