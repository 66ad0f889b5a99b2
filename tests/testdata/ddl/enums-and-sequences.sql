--: schema
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE moods (id serial PRIMARY KEY, n int DEFAULT 0, a mood DEFAULT 'sad');
CREATE TYPE stage AS ENUM ('draft', 'done');
CREATE TABLE stages (id serial PRIMARY KEY, n int DEFAULT 0, a stage DEFAULT 'draft');
CREATE TYPE side AS ENUM ('left', 'right');
CREATE TABLE sides (id serial PRIMARY KEY, n int DEFAULT 0, a side[] DEFAULT '{left}');
CREATE TYPE size AS ENUM ('s', 'm', 'l');
CREATE TABLE sizes (id serial PRIMARY KEY, n int DEFAULT 0, a size);
CREATE SEQUENCE stepped;
CREATE SEQUENCE raised;
SELECT nextval('stepped'), nextval('raised');
--: change
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad';
ALTER TYPE mood ADD VALUE 'grim' BEFORE 'sad';
ALTER TYPE stage RENAME VALUE 'draft' TO 'open';
ALTER SEQUENCE stepped INCREMENT 10 MAXVALUE 100000 CYCLE;
ALTER SEQUENCE raised MINVALUE 1000 START 1000 RESTART;
CREATE SEQUENCE fresh INCREMENT -1;
SELECT nextval('stepped'), nextval('raised'), nextval('fresh');
INSERT INTO sizes (a) VALUES ('s'), ('l');
--: change
INSERT INTO moods (a) VALUES ('calm'), ('grim');
ALTER TYPE side RENAME VALUE 'left' TO 'x'; ALTER TYPE side RENAME VALUE 'right' TO 'left'; ALTER TYPE side RENAME VALUE 'x' TO 'right';
ALTER TYPE stage ADD VALUE 'draft' BEFORE 'open';
-- The only way to remove a value.
ALTER TYPE size RENAME TO size_old;
CREATE TYPE size AS ENUM ('s', 'l', 'xl');
ALTER TABLE sizes ALTER a TYPE size USING a::text::size;
DROP TYPE size_old;
INSERT INTO sizes (a) VALUES ('xl');
