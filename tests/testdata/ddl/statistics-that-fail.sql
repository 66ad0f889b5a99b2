--: schema
CREATE TABLE item (id serial PRIMARY KEY, n int DEFAULT 0);
--: change
CREATE TABLE ratio (id serial PRIMARY KEY, n int DEFAULT 0);
INSERT INTO ratio DEFAULT VALUES;
CREATE INDEX ON ratio ((id + 1));
CREATE STATISTICS inverse ON (1 / n) FROM ratio;
