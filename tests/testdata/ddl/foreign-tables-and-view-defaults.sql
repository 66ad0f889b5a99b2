--: flags --on-drop follow
--: schema
CREATE TABLE item (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE parent (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (parent);
CREATE FOREIGN DATA WRAPPER wrapper;
CREATE SERVER far FOREIGN DATA WRAPPER wrapper OPTIONS (host 'old', port '1');
CREATE FOREIGN TABLE remote (id serial) SERVER far;
SELECT nextval('remote_id_seq');
--: change
ALTER FOREIGN TABLE remote ADD later serial;
ALTER SERVER far OPTIONS (SET host 'new', DROP port, ADD "user" 'me');
CREATE SEQUENCE ticket;
CREATE VIEW items AS SELECT id FROM item;
ALTER VIEW items ALTER id SET DEFAULT nextval('ticket');
SELECT nextval('ticket'), nextval('remote_later_seq');
DROP TABLE parent CASCADE;
CREATE TABLE parent (id serial PRIMARY KEY, n int DEFAULT 0);
--: compare
SELECT srvoptions FROM pg_foreign_server
--: compare
SELECT relname, relnamespace::regnamespace FROM pg_class WHERE relname ~ '^(parent|heir|remote|ticket)' ORDER BY 1
--: same
