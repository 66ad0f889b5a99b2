--: schema
CREATE TABLE item (id serial PRIMARY KEY, n int DEFAULT 0);
--: change
-- PostgreSQL 18 names the arguments that earlier ones leave unnamed.
CREATE EXTENSION citext VERSION '1.6';
REVOKE EXECUTE ON FUNCTION regexp_match(citext, citext), regexp_replace(text, text, text) FROM PUBLIC;
--: same
