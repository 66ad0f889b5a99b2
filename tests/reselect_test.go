package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTablesComeAndGoWithoutTouchingTheOthers(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(customers + `CREATE TABLE note (id serial PRIMARY KEY, customer int REFERENCES customer); INSERT INTO note (customer) VALUES (1);
		CREATE VIEW busy AS SELECT DISTINCT c.id FROM customer c JOIN orders o ON o.customer = c.id;
		CREATE TABLE visit (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE visit_1 PARTITION OF visit DEFAULT; INSERT INTO visit VALUES (1)`)
	p.replicate("--include", "customer,note,visit").stop()
	const asWritten = "SELECT array_agg(xmin::text ORDER BY id) FROM customer"
	written := p.target.Text(asWritten)
	require.Contains(t, p.run("--include", "customer,orders").requireExit(2).stderr.String(), "--reselect")
	require.Contains(t, p.run("--reselect", "--include", "customer,ordres").requireExit(3).stderr.String(), "'ordres' matches no")
	require.Contains(t, p.cli("check", "--reselect", "--include", "customer,orders").requireExit(0).stdout.String(), "public.note, public.visit, public.visit_1 is no longer")

	run := p.replicate("--reselect", "--include", "customer,orders")
	p.source.Exec("INSERT INTO orders (customer) VALUES (2); ALTER TABLE note ADD body text DEFAULT 'new'; INSERT INTO note (customer) VALUES (2); INSERT INTO visit VALUES (2)")
	p.cli("verify").requireExit(0)
	require.Equal(t, "10|9|1|1|{orders_customer_fkey}", p.target.Text(`SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM busy), (SELECT count(*) FROM note),
		(SELECT last_value FROM note_id_seq), ARRAY(SELECT conname FROM pg_constraint WHERE contype = 'f')`))
	require.Equal(t, []string{"customer", "orders"}, p.source.Texts("SELECT tablename FROM pg_publication_tables ORDER BY 1"))
	run.stop()

	run = p.replicate("--reselect")
	require.Equal(t, written, p.target.Text(asWritten))
	p.requireSameAfterCutover(run)
}

func TestAFilterComesAndGoes(t *testing.T) {
	t.Parallel()
	p := newFilterPair(t)
	p.source.Exec(customers)
	p.replicate().stop()
	run := p.replicate("--reselect", "--where", "customer: id < 5", "--exclude-column", "customer.secret")
	run.awaitLog("stays readable in the target's materialized views")
	p.source.Exec("INSERT INTO customer VALUES (0, 'in', 'hush in'), (50, 'out', 'hush out')")
	p.cli("verify").requireExit(0)
	require.EqualValues(t, 5, p.target.Int("SELECT count(*) FROM customer"))
	p.requireNoSecret()
	run.stop()

	p.replicate("--reselect", "--where", "customer: id > 5", "--exclude-column", "customer.secret").stop()
	require.Equal(t, "{6,7,8,9,50}", p.target.Text("SELECT array_agg(id ORDER BY id) FROM customer"))
	p.requireNoSecret()
	p.requireSameAfterCutover(p.run("--reselect"))
}

func TestATableLeavesAndReturnsUnderTheUsersPublication(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(customers + "CREATE PUBLICATION own FOR TABLE customer, orders")
	p.replicate("--publication", "own").stop()
	run := p.replicate("--reselect", "--exclude", "orders")
	p.source.Exec("DELETE FROM orders WHERE id > 2")
	p.waitFor(run)
	require.EqualValues(t, 9, p.target.Int("SELECT count(*) FROM orders"))
	run.stop()
	p.replicate("--reselect")
	p.requireEqual()
}
