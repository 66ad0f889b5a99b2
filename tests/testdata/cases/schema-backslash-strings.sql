-- A source that treats backslashes as escapes would have pg_dump double them.
--: only auto
--: source
CREATE TYPE slash AS ENUM (E'\\');
CREATE TABLE file (id int PRIMARY KEY, path text DEFAULT E'C:\\temp' CHECK (path ~ E'^C:\\\\t'), separator slash);
DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET standard_conforming_strings = off', current_database()); END $$;
--: change
INSERT INTO file (id, separator) VALUES (1, E'\\');
--: unequal
--: compare
TABLE file
--: expect
INSERT INTO file (id) VALUES (2) RETURNING length(path) = 7
