CREATE TABLE customers (
    id    serial PRIMARY KEY,
    email text NOT NULL UNIQUE
);

CREATE TABLE products (
    id    serial PRIMARY KEY,
    name  text NOT NULL,
    price numeric(8, 2) NOT NULL CHECK (price > 0),
    sold  int NOT NULL DEFAULT 0
);

CREATE TABLE orders (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer_id int NOT NULL REFERENCES customers,
    product_id  int NOT NULL REFERENCES products,
    placed_at   timestamptz NOT NULL DEFAULT now(),
    shipped_at  timestamptz
);
CREATE INDEX ON orders (customer_id);

CREATE VIEW revenue AS SELECT name, price * sold AS total FROM products;

INSERT INTO customers (email) SELECT format('customer%s@example.com', n) FROM generate_series(1, 1000) AS n;
INSERT INTO products (name, price) SELECT 'product ' || n, n + 0.99 FROM generate_series(1, 50) AS n;
INSERT INTO orders (customer_id, product_id) SELECT 1 + n % 1000, 1 + n % 50 FROM generate_series(1, 20000) AS n;
UPDATE products SET sold = (SELECT count(*) FROM orders WHERE product_id = products.id);

CREATE FUNCTION count_sale() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE products SET sold = sold + 1 WHERE id = NEW.product_id;
    RETURN NULL;
END $$;
CREATE TRIGGER count_sale AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION count_sale();
