--: schema
CREATE SEQUENCE ticket;
CREATE TABLE drawing (id int PRIMARY KEY DEFAULT nextval('ticket'), n int DEFAULT 0);
CREATE TABLE owning (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE SCHEMA elsewhere;
--: change
-- A table takes along the sequence that it owns, and not the one that it only draws on.
ALTER TABLE drawing SET SCHEMA elsewhere;
ALTER SEQUENCE ticket SET SCHEMA elsewhere;
--: change
ALTER TABLE owning SET SCHEMA elsewhere;
ALTER SEQUENCE elsewhere.owning_id_seq RENAME TO numbers;
--: expect
SELECT count(*) = 0 FROM pg_sequences WHERE schemaname = 'public'
