--: flags --publication everything
--: schema
CREATE TABLE owner (id serial PRIMARY KEY, n int DEFAULT 0, code int);
CREATE PUBLICATION everything FOR ALL TABLES;
--: change
CREATE SCHEMA zoo;
CREATE TYPE zoo.kind AS ENUM ('cat');
ALTER TABLE owner ADD UNIQUE (code), ADD level int DEFAULT 3;
CREATE TABLE zoo.pet (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int DEFAULT 0, kind zoo.kind DEFAULT 'cat',
	owner int REFERENCES owner, code int REFERENCES owner (code));
CREATE INDEX ON zoo.pet (kind);
CREATE TABLE snapshot AS SELECT id AS was FROM owner;
ALTER TABLE snapshot ADD PRIMARY KEY (was);
--: change
ALTER TABLE zoo.pet ADD name text DEFAULT 'rex';
ALTER TABLE zoo.pet RENAME TO animal;
--: compare
SELECT count(*) FROM pg_indexes WHERE schemaname = 'zoo'
