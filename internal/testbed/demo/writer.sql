-- Up to a hundred times a second, take an order and ship an earlier one.
WITH placed AS (
    INSERT INTO orders (customer_id, product_id) VALUES (1 + floor(random() * 1000), 1 + floor(random() * 50)) RETURNING id
)
UPDATE orders SET shipped_at = now() WHERE id = (SELECT id - 100 FROM placed)
\watch 0.01
