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
CREATE SEQUENCE turned START 100;
CREATE SEQUENCE lowered START 5000;
CREATE SEQUENCE wrapped START 50;
CREATE TABLE narrow (id bigint GENERATED ALWAYS AS IDENTITY (START 100000), n int DEFAULT 0, PRIMARY KEY (id));
SELECT nextval('stepped'), nextval('raised'), nextval('turned'), nextval('lowered'), nextval('wrapped');
--: change
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad';
ALTER TYPE mood ADD VALUE 'grim' BEFORE 'sad';
ALTER TYPE stage RENAME VALUE 'draft' TO 'open';
ALTER SEQUENCE stepped INCREMENT 10 MAXVALUE 100000 CYCLE;
ALTER SEQUENCE raised MINVALUE 1000 START 1000 RESTART;
CREATE SEQUENCE fresh INCREMENT -1;
SELECT nextval('stepped'), nextval('raised'), nextval('fresh');
ALTER SEQUENCE turned INCREMENT -1 MAXVALUE 1000 RESTART 500;
ALTER SEQUENCE lowered AS smallint MAXVALUE 100 START 1 RESTART 7;
ALTER SEQUENCE wrapped MAXVALUE 51 CYCLE;
SELECT nextval('turned'), nextval('lowered'), nextval('wrapped') FROM generate_series(1, 3);
DELETE FROM narrow;
ALTER TABLE narrow ALTER id SET START 1 RESTART;
ALTER TABLE narrow ALTER id TYPE smallint;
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
