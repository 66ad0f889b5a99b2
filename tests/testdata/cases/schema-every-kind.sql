-- What is not a table comes over too, and triggers do not fire a second time.
--: only auto
--: source
CREATE EXTENSION hstore;
CREATE EXTENSION btree_gist;
CREATE SCHEMA shop;
CREATE TABLE shop.product (id int GENERATED ALWAYS AS IDENTITY (START 500 INCREMENT -5 MAXVALUE 500 MINVALUE -500) PRIMARY KEY,
	tags hstore, price int CHECK (price > 0), sold int4range, EXCLUDE USING gist (price WITH =, sold WITH &&)) WITH (fillfactor = 70);
CREATE TABLE shop.history (id serial, product int NOT NULL REFERENCES shop.product DEFERRABLE);
CREATE UNIQUE INDEX history_id ON shop.history (id);
ALTER TABLE shop.history REPLICA IDENTITY USING INDEX history_id, CLUSTER ON history_id;
CREATE FUNCTION shop.remember() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN INSERT INTO shop.history (product) VALUES (NEW.id); RETURN NULL; END $$;
CREATE TRIGGER remember AFTER INSERT ON shop.product FOR EACH ROW EXECUTE FUNCTION shop.remember();
CREATE VIEW shop.by_product AS SELECT p.id, p.price, count(*) FROM shop.product p JOIN shop.history h ON h.product = p.id GROUP BY p.id;
INSERT INTO shop.product (tags, price) VALUES ('a=>1', 10), ('b=>NULL', 20);
CREATE MATERIALIZED VIEW shop.prices AS SELECT id, price FROM shop.by_product;
CREATE UNIQUE INDEX ON shop.prices (id);
CREATE MATERIALIZED VIEW shop.cheapest AS SELECT min(price) FROM shop.prices;
CREATE STATISTICS shop.related ON id, price FROM shop.product;
ALTER TABLE shop.product ENABLE ROW LEVEL SECURITY;
CREATE POLICY cheap ON shop.product TO pg_monitor USING (price < 15);
GRANT USAGE ON SCHEMA shop TO pg_monitor;
GRANT SELECT ON shop.product, shop.by_product TO pg_monitor;
GRANT UPDATE (price) ON shop.product TO PUBLIC;
ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT SELECT ON TABLES TO pg_monitor;
COMMENT ON COLUMN shop.product.price IS 'in cents';
COMMENT ON INDEX shop.history_id IS 'the identity';
COMMENT ON CONSTRAINT product_pkey ON shop.product IS 'the key';
COMMENT ON TRIGGER remember ON shop.product IS 'keeps history';
COMMENT ON POLICY cheap ON shop.product IS 'for visitors';
--: change
INSERT INTO shop.product (price) VALUES (30);
UPDATE shop.history SET product = 500;
--: compare
SELECT relname, relkind, relrowsecurity, relreplident, reloptions, relispopulated, has_table_privilege('pg_monitor', oid, 'SELECT')
FROM pg_class WHERE relnamespace = 'shop'::regnamespace ORDER BY 1
--: compare
SELECT description FROM pg_description WHERE objoid >= 16384 AND description ~ '^(in cents|the |keeps|for v)' ORDER BY 1
--: compare
SELECT policyname, roles, qual, (SELECT count(*) FROM pg_default_acl), (SELECT count(*) FROM pg_statistic_ext),
	has_column_privilege('pg_monitor', 'shop.product', 'price', 'UPDATE'), (TABLE shop.cheapest) FROM pg_policies
--: compare
SELECT * FROM shop.by_product ORDER BY id
