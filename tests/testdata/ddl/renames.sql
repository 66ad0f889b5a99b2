--: schema
CREATE TABLE first_name (id serial PRIMARY KEY, n int DEFAULT 0, a text DEFAULT 'a');
CREATE TABLE crossed (id serial PRIMARY KEY, n int DEFAULT 0, a text DEFAULT 'a', b text DEFAULT 'b');
CREATE TABLE there_and_back (id serial PRIMARY KEY, n int DEFAULT 0, a text DEFAULT 'a');
CREATE TABLE blue (id serial PRIMARY KEY, n int DEFAULT 0, a text DEFAULT 'blue');
CREATE TABLE green (id serial PRIMARY KEY, n int DEFAULT 0, a text DEFAULT 'green');
CREATE TABLE mover (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE rebuilt (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE SCHEMA shop;
CREATE TABLE shop.item (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE untouched (id serial PRIMARY KEY, n int DEFAULT 0);
--: change
ALTER TABLE first_name RENAME TO second_name;
ALTER TABLE second_name RENAME a TO b;
ALTER TABLE second_name RENAME id TO "Key";
ALTER SEQUENCE first_name_id_seq RENAME TO second_name_id_seq;
ALTER TABLE crossed RENAME a TO c; ALTER TABLE crossed RENAME b TO a; ALTER TABLE crossed RENAME c TO b;
ALTER TABLE there_and_back RENAME a TO b;
ALTER TABLE blue RENAME TO c; ALTER TABLE green RENAME TO blue; ALTER TABLE c RENAME TO green;
CREATE SCHEMA elsewhere;
ALTER TABLE mover SET SCHEMA elsewhere;
CREATE TABLE rebuilt_new (id bigserial PRIMARY KEY, n int DEFAULT 0, extra text DEFAULT 'x');
INSERT INTO rebuilt_new (n) SELECT n FROM rebuilt;
--: change
ALTER TABLE second_name RENAME TO third_name;
ALTER TABLE third_name RENAME b TO c;
ALTER TABLE there_and_back RENAME b TO a;
ALTER TABLE elsewhere.mover RENAME TO moved;
ALTER TABLE rebuilt RENAME TO rebuilt_old;
ALTER TABLE rebuilt_new RENAME TO rebuilt;
ALTER SCHEMA shop RENAME TO store;
--: expect
SELECT count(*) = 6 AND count(DISTINCT lsn2) = 1 FROM pgratchet.object
WHERE name IN ('untouched', 'third_name', 'there_and_back', 'blue', 'moved', 'item')
--: expect
SELECT to_regclass('first_name') IS NULL AND to_regclass('shop.item') IS NULL
