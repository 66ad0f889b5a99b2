--: flags --on-drop follow
--: schema
CREATE TABLE item (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE VIEW items AS TABLE item;
CREATE SEQUENCE ticket;
CREATE TABLE sale (id serial PRIMARY KEY, n int DEFAULT 0, a int DEFAULT 1 CONSTRAINT positive CHECK (a > 0), ticket bigint DEFAULT nextval('ticket'));
CREATE VIEW sales AS SELECT id, a FROM sale;
CREATE TYPE span AS RANGE (subtype = int4);
CREATE COLLATION plain (locale = 'C');
CREATE TABLE booking (id serial PRIMARY KEY, n int DEFAULT 0, during span, name text COLLATE plain);
--: change
CREATE TABLE item_new (LIKE item INCLUDING ALL);
INSERT INTO item_new TABLE item;
ALTER TABLE item RENAME TO item_old; ALTER TABLE item_new RENAME TO item;
ALTER SEQUENCE item_id_seq OWNED BY item.id;
CREATE OR REPLACE VIEW items AS TABLE item;
ALTER TABLE sale RENAME a TO a_old; ALTER TABLE sale ADD a int DEFAULT 2;
CREATE OR REPLACE VIEW sales AS SELECT id, a FROM sale;
ALTER TABLE sale DROP CONSTRAINT positive, ADD CONSTRAINT positive CHECK (a > 0);
ALTER SEQUENCE ticket RENAME TO ticket_old; CREATE SEQUENCE ticket; ALTER TABLE sale ALTER ticket SET DEFAULT nextval('ticket');
--: change
ALTER TABLE booking ALTER during TYPE text, ALTER name TYPE text COLLATE "C";
DROP TYPE span; CREATE TYPE span AS RANGE (subtype = int8);
DROP COLLATION plain; CREATE COLLATION plain (locale = 'POSIX');
ALTER TABLE booking ALTER during TYPE span USING during::span, ALTER name TYPE text COLLATE plain;
INSERT INTO booking (during) VALUES ('[1,30000000000)');
--: same
