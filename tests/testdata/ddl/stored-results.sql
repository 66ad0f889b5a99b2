--: schema
CREATE FUNCTION next(int) RETURNS int IMMUTABLE RETURN $1 + 1;
CREATE TEXT SEARCH DICTIONARY words (template = simple, stopwords = english);
CREATE TEXT SEARCH CONFIGURATION search (copy = english);
CREATE TABLE item (id serial PRIMARY KEY, n int DEFAULT 0, after int GENERATED ALWAYS AS (next(id)) STORED,
	found tsvector GENERATED ALWAYS AS (to_tsvector('search', '1')) STORED);
CREATE UNIQUE INDEX by_next ON item (next(id));
--: change
LOCK item;
CREATE OR REPLACE FUNCTION next(int) RETURNS int IMMUTABLE RETURN $1 + 1000000;
UPDATE item SET id = id;
REINDEX INDEX by_next;
ALTER TEXT SEARCH CONFIGURATION search ALTER MAPPING FOR asciiword WITH words;
ALTER TEXT SEARCH CONFIGURATION search DROP MAPPING FOR email;
--: change
ALTER TEXT SEARCH DICTIONARY words (stopwords, accept = false);
--: target
DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET enable_seqscan = off', current_database()); END $$
--: expect
SELECT count(*) = 1 FROM item WHERE next(id) = 1000001
--: same
