--: schema
CREATE TABLE plain (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE constant (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE volatile (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE numbered (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE numbered_later (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE computed (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE no_longer_computed (id serial PRIMARY KEY, n int DEFAULT 0, seed int DEFAULT 4, twice int GENERATED ALWAYS AS (seed * 2) STORED);
CREATE TABLE typed (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE whole_row (id serial, n int DEFAULT 0);
ALTER TABLE whole_row REPLICA IDENTITY FULL;
CREATE TABLE untouched (id serial PRIMARY KEY, n int DEFAULT 0);
--: change
INSERT INTO plain DEFAULT VALUES;
ALTER TABLE plain ADD note text;
INSERT INTO plain (note) VALUES ('in the same transaction');
ALTER TABLE constant ADD level int NOT NULL DEFAULT 1, ADD tags text[] DEFAULT '{a,"b c",NULL}', ADD since timestamptz DEFAULT now();
ALTER TABLE volatile ADD token uuid NOT NULL DEFAULT gen_random_uuid();
ALTER TABLE numbered ADD ticket serial, ADD place bigint GENERATED ALWAYS AS IDENTITY;
ALTER TABLE numbered_later ADD ticket int;
ALTER TABLE computed ADD twice int GENERATED ALWAYS AS (id * 2) STORED;
ALTER TABLE no_longer_computed ALTER twice DROP EXPRESSION;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN positive AS int DEFAULT 3 CHECK (VALUE > 0);
CREATE TYPE pair AS (a int, b mood);
ALTER TABLE typed ADD moods mood[] DEFAULT '{glad}', ADD size positive, ADD duo pair DEFAULT '(1,sad)';
ALTER TABLE whole_row ADD level int DEFAULT 5;
--: change
ALTER TABLE plain ALTER note SET DEFAULT 'later', ADD second text DEFAULT '';
ALTER TABLE constant ALTER level SET DEFAULT 2;
CREATE SEQUENCE tickets OWNED BY numbered_later.ticket;
ALTER TABLE numbered_later ALTER ticket SET DEFAULT nextval('tickets');
UPDATE whole_row SET n = 9 WHERE id = 1;
--: compare
SELECT column_name, column_default FROM information_schema.columns WHERE column_name IN ('second', 'token') ORDER BY 1
--: expect
-- The stream alone was enough for these.
SELECT count(*) = 4 AND count(DISTINCT lsn2) = 1 FROM pgratchet.object WHERE name IN ('untouched', 'plain', 'constant', 'whole_row')
