--: flags --on-drop follow
--: schema
CREATE TABLE event (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
CREATE TABLE event_0 PARTITION OF event FOR VALUES FROM (0) TO (100);
INSERT INTO event SELECT generate_series(1, 20);
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child (id serial PRIMARY KEY, n int DEFAULT 0) INHERITS (parent);
CREATE TABLE gone (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE narrowed (id serial PRIMARY KEY, n int DEFAULT 0, ticket serial);
CREATE TABLE rebuilt (id serial PRIMARY KEY, n int DEFAULT 0);
--: change
CREATE TABLE successor (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
ALTER TABLE event DETACH PARTITION event_0;
ALTER TABLE successor ATTACH PARTITION event_0 FOR VALUES FROM (0) TO (100);
DROP TABLE event;
ALTER TABLE successor RENAME TO event;
ALTER TABLE child NO INHERIT parent;
DROP TABLE parent;
ALTER SEQUENCE gone_id_seq OWNED BY NONE;
DROP TABLE gone;
ALTER SEQUENCE narrowed_ticket_seq OWNED BY NONE;
ALTER TABLE narrowed DROP ticket;
ALTER SEQUENCE rebuilt_id_seq OWNED BY NONE;
DROP TABLE rebuilt;
CREATE TABLE rebuilt (id int PRIMARY KEY DEFAULT nextval('rebuilt_id_seq'), n int DEFAULT 0);
--: change
UPDATE event SET v = 1;
SELECT nextval('gone_id_seq'), nextval('narrowed_ticket_seq');
