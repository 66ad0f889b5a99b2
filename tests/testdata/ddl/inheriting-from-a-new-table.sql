--: schema
CREATE TABLE heir (id serial PRIMARY KEY, n int DEFAULT 0);
--: change
CREATE TABLE parent (id int NOT NULL DEFAULT nextval('heir_id_seq'), n int DEFAULT 0);
ALTER TABLE parent REPLICA IDENTITY FULL;
ALTER TABLE heir INHERIT parent;
ALTER TABLE parent ALTER n SET NOT NULL, ADD CONSTRAINT counted CHECK (n >= 0);
--: same
