package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const selectionSchema = `CREATE SCHEMA sales; CREATE TYPE size AS ENUM ('s', 'l');
	CREATE TABLE customer (id serial PRIMARY KEY, size size);
	CREATE TABLE sales.orders (id serial PRIMARY KEY, customer int REFERENCES customer, size size);
	CREATE TABLE sales.audit_log (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
	CREATE VIEW sales.of_customer AS SELECT o.id FROM sales.orders o JOIN customer c ON c.id = o.customer;
	CREATE VIEW sales.latest AS SELECT max(id) FROM sales.orders;`

const selectionRows = `INSERT INTO customer DEFAULT VALUES; INSERT INTO sales.orders (customer) VALUES (1); INSERT INTO sales.audit_log DEFAULT VALUES;`

func TestPatternThatMatchesNothingIsRefused(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(selectionSchema)
	log := p.run("--include", "sales", "--include", "custmer", "--exclude", "*.tmp_*").requireExit(3).stderr.String()
	require.Contains(t, log, "'custmer' matches no")
	require.Contains(t, log, "'*.tmp_*' matches no")
	require.NotContains(t, log, "'sales' matches no")
	require.Empty(t, contents(p.target))
}

func TestWhatNeedsALeftOutTableIsLeftOutAndNamed(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(selectionSchema + selectionRows)
	run := p.replicate("--include", "SALES", "--exclude", "*_log")
	p.source.Exec(selectionRows)
	p.waitFor(run)

	require.Equal(t, []string{"latest", "orders", "orders_id_seq", "orders_pkey"},
		p.target.Texts("SELECT relname FROM pg_class WHERE relnamespace::regnamespace::text IN ('sales', 'public') ORDER BY 1"))
	require.Equal(t, "2|2", p.target.Text("SELECT count(*), (SELECT last_value FROM sales.orders_id_seq) FROM sales.orders"))
	require.Contains(t, run.stderr.String(), "orders_customer_fkey")
	require.Contains(t, run.stderr.String(), "of_customer")
}

func TestTwoSubscriptionsStartedAtOnceShareBothDatabases(t *testing.T) {
	t.Parallel()
	first := newPair(t)
	second, third := *first, *first
	second.config.Name += "_2"
	third.config.Name += "_3"
	first.source.Exec(selectionSchema + selectionRows)
	firstRun, secondRun := first.run("--include", "sales.*"), second.run("--exclude", "sales.*")
	for range 2 {
		first.waitFor(firstRun)
		second.waitFor(secondRun)
		require.Equal(t, contents(first.source), contents(first.target))
		first.source.Exec(selectionRows)
	}
	require.Contains(t, third.run("--include", "customer").requireExit(3).stderr.String(), "already replicated into this target by subscription "+second.config.Name)

	secondRun.stop()
	second.cli("drop", "--yes").requireExit(0)
	first.source.Exec(selectionRows)
	first.waitFor(firstRun)
	require.EqualValues(t, 4, first.target.Int("SELECT count(*) FROM sales.orders"))
}
