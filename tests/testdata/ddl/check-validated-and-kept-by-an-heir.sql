--: schema
CREATE TABLE entry (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE fee (PRIMARY KEY (id)) INHERITS (entry);
ALTER TABLE entry ADD CONSTRAINT positive CHECK (n >= 0) NOT VALID;
--: change
ALTER TABLE entry VALIDATE CONSTRAINT positive;
ALTER TABLE fee NO INHERIT entry;
--: same
