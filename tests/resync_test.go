package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestResyncCopiesAgainWhileTheRestStreams(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + `CREATE TABLE customer (id serial PRIMARY KEY); INSERT INTO customer SELECT FROM generate_series(1, 100);
		CREATE TABLE orders (id serial PRIMARY KEY, customer int REFERENCES customer ON DELETE CASCADE); INSERT INTO orders (customer) TABLE customer`)
	p.replicate()
	before := p.status()
	p.target.Exec(`SET session_replication_role = replica; DELETE FROM customer WHERE id < 10; INSERT INTO customer VALUES (-1);
		SELECT setval('customer_id_seq', 1)`)

	release := hold(t, p.target, "LOCK TABLE customer IN SHARE MODE")
	require.Equal(t, "will copy public.customer again\nwill copy public.customer_id_seq again\n",
		p.cli("resync", "customer", "public.customer_*").requireExit(0).stdout.String())
	awaitLockWaiter(t, p.target, "customer")
	p.source.Exec(addItems + "INSERT INTO customer DEFAULT VALUES")
	p.target.Await("SELECT count(*) = 10 FROM item")
	release()

	p.requireEqual()
	after := p.status()
	require.Equal(t, object(before, "orders"), object(after, "orders"))
	require.NotEqual(t, object(before, "customer_id_seq").LSN2, object(after, "customer_id_seq").LSN2)

	requireRefusal(t, p.cli("resync", "item", "nothing_*"), 1, "matches nothing", "status")
	p.wait()
	require.Equal(t, object(after, "item"), object(p.status(), "item"))
}

func TestResyncGetsAStoppedRunPastItsConflict(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(itemTable + ";" + someItems)
	run := p.replicate()
	p.target.Exec("DELETE FROM item WHERE id = 1")
	p.source.Exec(editItems)
	require.Contains(t, run.requireExit(1).stderr.String(), "has a conflict")
	p.cli("resync", "item").requireExit(0)
	p.replicate()
	p.requireEqual()
}
