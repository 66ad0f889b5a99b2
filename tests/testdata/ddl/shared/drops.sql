--: schema
CREATE TABLE narrowed (id serial PRIMARY KEY, n int DEFAULT 0, a text NOT NULL DEFAULT 'a', b text DEFAULT 'b', c text DEFAULT 'c');
CREATE TABLE reused (id serial PRIMARY KEY, n int DEFAULT 0, a text NOT NULL DEFAULT 'old');
CREATE TABLE replaced (id serial PRIMARY KEY, n int DEFAULT 0, a int DEFAULT 1);
CREATE TABLE owner (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE gone (id serial PRIMARY KEY, n int DEFAULT 0, owner int REFERENCES owner);
CREATE TABLE again (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE grown_and_gone (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE widened_and_gone (id serial PRIMARY KEY, n int DEFAULT 0, a varchar(1));
CREATE TABLE event (id serial, n int DEFAULT 0, k int DEFAULT 1 CONSTRAINT small CHECK (k < 9), a text NOT NULL DEFAULT 'a', PRIMARY KEY (id, k))
	PARTITION BY LIST (k);
CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1);
CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2);
CREATE TABLE event_3 PARTITION OF event FOR VALUES IN (3);
CREATE TABLE elder (id int PRIMARY KEY);
CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (elder);
CREATE TABLE admirer (id int PRIMARY KEY REFERENCES heir);
INSERT INTO heir VALUES (1);
--: change
DROP TABLE heir CASCADE;
ALTER TABLE grown_and_gone ADD a int;
ALTER TABLE widened_and_gone ALTER a TYPE text;
INSERT INTO grown_and_gone (a) VALUES (1);
INSERT INTO widened_and_gone (a) VALUES ('long');
DROP TABLE grown_and_gone, widened_and_gone, event_3;
ALTER TABLE event DROP a, DROP CONSTRAINT small;
ALTER TABLE event DETACH PARTITION event_2;
ALTER TABLE narrowed DROP a;
ALTER TABLE reused DROP a;
ALTER TABLE replaced ADD a_new bigint DEFAULT 2;
INSERT INTO gone (n) VALUES (-1);
DROP TABLE gone, again;
CREATE TABLE again (id serial PRIMARY KEY, n int DEFAULT 0, fresh text DEFAULT 'x');
CREATE TABLE fleeting (id serial PRIMARY KEY, n int DEFAULT 0);
--: change
ALTER TABLE narrowed DROP b;
ALTER TABLE reused ADD a int DEFAULT 5;
ALTER TABLE replaced DROP a;
ALTER TABLE replaced RENAME a_new TO a;
TRUNCATE owner;
CREATE TABLE event_10 PARTITION OF event FOR VALUES IN (10);
INSERT INTO event (k) VALUES (10);
DROP TABLE fleeting;
