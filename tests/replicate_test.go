package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOneCommandCopiesThenStreams(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(`CREATE TABLE customer (id serial PRIMARY KEY, name text UNIQUE);
		CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer int REFERENCES customer, note text);
		INSERT INTO customer (name) SELECT 'c' || g FROM generate_series(1, 100) g;
		INSERT INTO orders (customer) SELECT id FROM customer`)
	run := p.replicate()
	p.source.Exec(`UPDATE orders SET note = 'paid' WHERE id % 2 = 0; DELETE FROM orders WHERE id > 90;
		INSERT INTO customer (name) VALUES ('new')`)
	p.requireEqual()
	run.stop()
	require.EqualValues(t, 102, p.target.Int("INSERT INTO customer (name) VALUES ('first on the target') RETURNING id"))
}
