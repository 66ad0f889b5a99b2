--: flags --on-drop follow
--: schema
CREATE TABLE stock (id serial PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE spare (main int REFERENCES stock (id)) INHERITS (stock);
ALTER TABLE spare REPLICA IDENTITY FULL;
CREATE TABLE shelf (id int PRIMARY KEY, below int) PARTITION BY RANGE (id);
CREATE TABLE shelf_all PARTITION OF shelf DEFAULT;
ALTER TABLE shelf_all ADD FOREIGN KEY (below) REFERENCES shelf (id);
INSERT INTO stock (n) VALUES (1), (2);
--: change
CREATE TABLE fresh (LIKE stock INCLUDING ALL);
INSERT INTO fresh TABLE stock;
ALTER SEQUENCE stock_id_seq OWNED BY fresh.id;
DROP TABLE stock CASCADE;
ALTER TABLE fresh RENAME TO stock;
DROP TABLE shelf;
CREATE TABLE shelf (id int PRIMARY KEY);
--: same
