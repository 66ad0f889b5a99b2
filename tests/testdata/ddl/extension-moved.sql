--: schema
CREATE EXTENSION pg_trgm;
CREATE TABLE item (id serial PRIMARY KEY, n int DEFAULT 0, name text);
CREATE INDEX ON item USING gin (name gin_trgm_ops);
--: change
CREATE SCHEMA tools;
ALTER EXTENSION pg_trgm SET SCHEMA tools;
--: change
ALTER SCHEMA tools RENAME TO helpers;
--: same
