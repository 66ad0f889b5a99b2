--: schema
CREATE TABLE text_key (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE number_key (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE split (id int PRIMARY KEY, v int);
INSERT INTO split SELECT generate_series(1, 20);
CREATE TABLE rebuilt (id serial PRIMARY KEY, n int DEFAULT 0);
--: change
-- Until they are repaired, the target's rows have NULL in the new key.
ALTER TABLE text_key DROP CONSTRAINT text_key_pkey, ADD code text PRIMARY KEY DEFAULT md5(random()::text);
ALTER TABLE number_key DROP CONSTRAINT number_key_pkey, ADD code bigserial PRIMARY KEY;
ALTER TABLE split RENAME TO split_0;
CREATE TABLE split (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
ALTER TABLE split ATTACH PARTITION split_0 FOR VALUES FROM (0) TO (100);
ALTER SEQUENCE rebuilt_id_seq OWNED BY NONE;
DROP TABLE rebuilt;
CREATE TABLE rebuilt (id int PRIMARY KEY DEFAULT nextval('rebuilt_id_seq'), n int DEFAULT 0);
--: change
UPDATE split SET v = 1;
