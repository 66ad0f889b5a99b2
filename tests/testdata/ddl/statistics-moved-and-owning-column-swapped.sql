--: schema
CREATE SCHEMA work;
CREATE TABLE item (id serial PRIMARY KEY, code int, n int DEFAULT 0);
CREATE STATISTICS together ON code, n FROM item;
CREATE TABLE tag (a serial, b int, PRIMARY KEY (a, b));
--: change
ALTER STATISTICS together SET SCHEMA work;
ALTER TABLE tag RENAME a TO passing; ALTER TABLE tag RENAME b TO a; ALTER TABLE tag RENAME passing TO b;
--: same
