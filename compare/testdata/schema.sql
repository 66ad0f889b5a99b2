-- Definitions that print differently after a dump and restore, or on another version.
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE span AS RANGE (subtype = float8);
CREATE TABLE item (
	id serial PRIMARY KEY,
	code varchar(9) CHECK (code IN ('a', 'b')),
	state varchar NOT NULL DEFAULT 'new',
	price numeric DEFAULT 0 CHECK (price BETWEEN 0 AND 9 AND id > 0),
	"json" timestamptz DEFAULT '2020-01-01 00:00+02',
	doubled numeric GENERATED ALWAYS AS (price * 2) STORED,
	CONSTRAINT sane CHECK ((id > 0 OR price > 0) AND id < 99)
);
CREATE UNIQUE INDEX item_code ON item (lower(code)) WHERE state IN ('new', 'old');
CREATE INDEX "a USING b" ON item (price DESC);
CREATE TABLE line (id int GENERATED ALWAYS AS IDENTITY, item int REFERENCES item, n positive);
CREATE TABLE event (id int PRIMARY KEY, at date) PARTITION BY RANGE (id);
CREATE TABLE event_rest PARTITION OF event DEFAULT;
CREATE TABLE note (event int REFERENCES event);
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON item FOR EACH ROW WHEN (NEW.state IN ('a', 'b')) EXECUTE FUNCTION touch();
CREATE TRIGGER touch AFTER UPDATE ON event FOR EACH ROW EXECUTE FUNCTION touch();
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql RETURN n * 2;
CREATE FUNCTION items() RETURNS bigint LANGUAGE sql BEGIN ATOMIC SELECT count(id) FROM item WHERE code IN ('a', 'b'); END;
CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
CREATE VIEW cheap WITH (security_barrier) AS SELECT id, "json" FROM item WHERE price < 5 AND code IN ('a', 'b');
CREATE VIEW mixed AS SELECT id, 'x' AS tag, NULL AS nothing, extract(year FROM "json") AS y, current_date AS d FROM item
	UNION ALL SELECT id + 1, 'y', NULL, 1, at FROM event WHERE id NOT BETWEEN 1 AND 2 OR at IS NULL;
CREATE MATERIALIZED VIEW totals AS SELECT state, sum(price) FROM item GROUP BY 1;
CREATE INDEX totals_state ON totals (state);
GRANT ALL ON item TO "Clerk";
GRANT SELECT ON totals TO "Clerk" WITH GRANT OPTION;
REVOKE ALL ON FUNCTION items FROM PUBLIC;
