-- What the target has is left as it is, and gets only what it lacks.
--: only auto
--: unequal
--: source
CREATE SCHEMA app;
CREATE TYPE app.size AS ENUM ('s', 'l');
CREATE FUNCTION app.answer() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE TABLE app.shirt (id serial PRIMARY KEY, size app.size, name text DEFAULT 'source');
CREATE INDEX shirt_size ON app.shirt (size);
CREATE TABLE app.sale (id serial PRIMARY KEY, shirt int REFERENCES app.shirt);
CREATE VIEW app.sizes AS SELECT size FROM app.shirt;
INSERT INTO app.shirt (size) VALUES ('s');
--: target
CREATE SCHEMA app;
CREATE TYPE app.size AS ENUM ('s', 'm', 'l');
CREATE FUNCTION app.answer() RETURNS int LANGUAGE sql AS 'SELECT 2';
CREATE TABLE app.shirt (name text DEFAULT 'target', id bigserial CONSTRAINT own_key PRIMARY KEY, size app.size, extra int DEFAULT 7);
CREATE VIEW app.sizes AS SELECT size FROM app.shirt;
--: change
INSERT INTO app.shirt (size) VALUES ('l');
INSERT INTO app.sale (shirt) VALUES (2);
--: compare
SELECT s.id, size, name, sale.id FROM app.shirt s LEFT JOIN app.sale ON shirt = s.id ORDER BY 1
--: expect
SELECT app.answer() = 2 AND to_regclass('app.shirt_size') IS NOT NULL AND EXISTS (SELECT FROM pg_constraint WHERE contype = 'f')
--: expect
INSERT INTO app.shirt DEFAULT VALUES RETURNING id = 3 AND name = 'target'
