-- One of each kind of drift, on top of schema.sql.
DROP TRIGGER touch ON item;
DROP INDEX item_code;
ALTER TABLE line DROP CONSTRAINT line_item_fkey;
ALTER TABLE item ALTER state DROP NOT NULL, ALTER price SET DEFAULT 1;
ALTER TABLE item DROP CONSTRAINT sane, ADD CONSTRAINT sane CHECK (id > 0 OR price > 0 AND id < 99);
ALTER TABLE line ADD UNIQUE (n), ALTER n SET NOT NULL;
ALTER TABLE item ADD FOREIGN KEY (id) REFERENCES line (n);
CREATE SCHEMA reports;
CREATE TYPE reports.level AS ENUM ('low', 'it''s high');
CREATE VIEW reports.base AS SELECT id FROM item;
CREATE FUNCTION reports.top(reports.level) RETURNS SETOF reports.base LANGUAGE sql AS 'TABLE reports.base';
REVOKE ALL ON FUNCTION reports.top FROM PUBLIC;
CREATE OR REPLACE FUNCTION twice(n int) RETURNS int LANGUAGE sql RETURN n + n;
CREATE OR REPLACE VIEW cheap AS SELECT id, "json", price FROM item WHERE price < 6;
DROP MATERIALIZED VIEW totals;
CREATE MATERIALIZED VIEW totals AS SELECT state, max(price) FROM item GROUP BY 1;
CREATE INDEX totals_state ON totals (state);
GRANT SELECT ON totals TO "Clerk" WITH GRANT OPTION;
CREATE INDEX event_at ON event (at);
ALTER TABLE event ADD CONSTRAINT early CHECK (id < 99), ALTER at SET NOT NULL;
ALTER TABLE event DISABLE TRIGGER touch;
ALTER TABLE line OWNER TO pg_monitor;
GRANT UPDATE (item) ON line TO "Clerk";
GRANT USAGE ON SEQUENCE item_id_seq TO "Clerk";
REVOKE ALL ON FUNCTION twice FROM PUBLIC;
-- Not drift: another name for the same thing.
ALTER INDEX "a USING b" RENAME TO item_price;
