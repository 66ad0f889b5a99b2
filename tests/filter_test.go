package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

const customers = `CREATE TABLE customer (id int PRIMARY KEY, name text, secret text NOT NULL UNIQUE CHECK (secret <> ''), bio text,
		shouted text GENERATED ALWAYS AS (upper(secret)) STORED NOT NULL);
	ALTER TABLE customer ALTER bio SET STORAGE EXTERNAL;
	CREATE TABLE orders (id serial PRIMARY KEY, customer int REFERENCES customer);
	INSERT INTO customer SELECT g, 'name', 'hush' || g, repeat('long', 2000) FROM generate_series(1, 9) g; INSERT INTO orders (customer) SELECT id FROM customer;`

// newFilterPair has a source whose publications can filter rows.
func newFilterPair(t *testing.T) *pair {
	if p := newPair(t); p.source.Server.Install().Major >= 15 {
		return p
	}
	return newPairSince(t, 15, nil)
}

// requireNoSecret looks at every table of the target, pgratchet's own too.
func (p *pair) requireNoSecret() {
	p.t.Helper()
	require.Empty(p.t, p.target.Texts(`SELECT oid::regclass FROM pg_class WHERE relkind = 'r' AND oid >= 16384
		AND query_to_xml(format('SELECT t::text FROM %s t', oid::regclass), false, false, '')::text ~* ('hush|' || encode('hush', 'hex'))`))
}

func TestRowsAndColumnsStayBehind(t *testing.T) {
	t.Parallel()
	p := newFilterPair(t)
	p.source.Exec(customers + `CREATE UNLOGGED TABLE session (id int PRIMARY KEY, secret text NOT NULL); INSERT INTO session VALUES (1, 'hush'), (2, 'hush');
		CREATE TABLE visit (id int, secret text NOT NULL) PARTITION BY RANGE (id); CREATE TABLE log (line text, secret text); ALTER TABLE log REPLICA IDENTITY FULL;
		INSERT INTO log VALUES ('a', 'hush1'), ('a', 'hush2'), ('b', 'hush3')`)
	flags := []string{"--where", "customer: id < 5", "--where", "session: id = 1", "--where", "visit: id % 2 = 0", "--exclude-column", "*.secret"}
	warnings := p.cli(append([]string{"check"}, flags...)...).requireExit(0).stdout.String()
	for _, named := range []string{"orders_customer_fkey", "NOT NULL on column secret", "customer_secret_key", "customer_secret_check", "refuses to retype or drop id"} {
		require.Contains(t, warnings, named)
	}
	run := p.replicate(flags...)
	p.source.Exec(`INSERT INTO customer VALUES (0, 'in', 'hush'), (50, 'out', 'hush out'); DELETE FROM orders WHERE customer IN (2, 7);
		UPDATE customer SET id = -7 WHERE id = 7; UPDATE customer SET id = 20 WHERE id = 2; UPDATE customer SET secret = 'hush again' WHERE id = 1;
		DELETE FROM log WHERE secret = 'hush2'; UPDATE log SET line = 'c' WHERE line = 'b';
		CREATE TABLE visit_1 PARTITION OF visit (PRIMARY KEY (id)) DEFAULT; INSERT INTO visit VALUES (1, 'hush'), (2, 'hush');
		CREATE TABLE invoice (id int PRIMARY KEY, customer int REFERENCES customer, secret text NOT NULL); INSERT INTO invoice VALUES (1, 9, 'hush');
		ALTER TABLE orders ADD secret text NOT NULL DEFAULT 'none'; INSERT INTO orders (customer, secret) VALUES (9, 'hush')`)
	p.waitFor(run)
	require.Equal(t, []string{"-7|8000", "0|", "1|8000", "3|8000", "4|8000"}, p.target.Texts("SELECT id, coalesce(length(bio)::text, '') FROM customer ORDER BY id"))
	require.Equal(t, "{2}|{a,c}|0", p.target.Text(`SELECT ARRAY(SELECT id FROM visit), ARRAY(SELECT line FROM log ORDER BY 1), count(*) FROM pg_constraint WHERE contype = 'f'`))
	p.cli("verify").requireExit(0)

	p.target.Exec("DELETE FROM customer WHERE id = 1; INSERT INTO customer (id) VALUES (99)")
	p.cli(append([]string{"verify"}, flags...)...).requireExit(3)
	p.cli("verify", "--repair").requireExit(0)
	require.Contains(t, p.cli("cutover", "--reverse").requireExit(3).stderr.String(), "a way back would overwrite")
	p.cli("cutover").requireExit(0)
	require.Equal(t, "{1}", p.target.Text("SELECT ARRAY(SELECT id FROM session)"))
	p.requireNoSecret()
}

func TestAColumnStaysBehindUnderAnyName(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{
		"renamed":       "ALTER TABLE customer RENAME secret TO open",
		"table renamed": "ALTER TABLE customer RENAME TO client",
		"swapped":       "ALTER TABLE customer RENAME name TO x; ALTER TABLE customer RENAME secret TO name; ALTER TABLE customer RENAME x TO secret",
		"one added":     "ALTER TABLE customer ADD more int",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			p.source.Exec("CREATE TABLE customer (id int PRIMARY KEY, name text, secret text); INSERT INTO customer VALUES (1, 'a', 'hush')")
			run := p.replicate("--exclude-column", "customer.secret")
			// While it is being copied again, all its changes are spooled.
			open := p.gateCopy("customer", "id = 1")
			p.cli("resync", "customer").requireExit(0)
			p.awaitStatus("the resync", func(s *subscriber.StatusReport) bool { return s.Phase == subscriber.PhaseCopying })
			table := p.source.Text("SELECT 'customer'::regclass::oid")
			p.source.Exec("INSERT INTO customer VALUES (2, 'b', 'hush');" + change)
			renamed := p.source.Text("SELECT $1::oid::regclass", table)
			p.source.Exec("INSERT INTO " + renamed + " VALUES (3, 'c', 'hush')")
			p.awaitApplied()
			require.False(t, p.target.Bool("SELECT EXISTS (SELECT FROM pgratchet.spool WHERE position('hush' IN changes) > 0)"))
			open()
			p.waitFor(run)
			p.cli("resync", renamed).requireExit(0)
			p.cli("verify", "--allow-drift").requireExit(0)
			p.requireNoSecret()
			require.EqualValues(t, 3, p.target.Int("SELECT count(*) FROM "+renamed))
		})
	}
}

func TestAConditionFollowsItsColumnIntoNewPartitions(t *testing.T) {
	t.Parallel()
	p := newFilterPair(t)
	partition := func(id string) string {
		return "CREATE TABLE visit_" + id + " PARTITION OF visit FOR VALUES IN (" + id + "); ALTER TABLE visit_" + id + " REPLICA IDENTITY FULL;"
	}
	p.source.Exec("CREATE TABLE visit (id int, shop int, note text) PARTITION BY LIST (id);" + partition("1"))
	p.replicate("--where", "visit: shop = 7").stop()
	p.source.Exec("ALTER TABLE visit RENAME shop TO tenant; ALTER TABLE visit ADD shop int DEFAULT 7;" + partition("2"))
	run := p.replicate()
	p.source.Exec(partition("3") + "INSERT INTO visit SELECT g, 7, 'open' FROM generate_series(1, 3) g; INSERT INTO visit SELECT g, 8, 'hush' FROM generate_series(1, 3) g")
	p.waitFor(run)
	require.EqualValues(t, 3, p.target.Int("SELECT count(*) FROM visit"))
	p.requireNoSecret()
	p.cli("verify").requireExit(0)
}

func TestAColumnThatStaysBehindCanBeDropped(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec("CREATE TABLE customer (id int PRIMARY KEY, secret text, name text)")
	p.replicate("--exclude-column", "customer.secret").stop()
	p.source.Exec("INSERT INTO customer VALUES (1, 'hush', 'a'); ALTER TABLE customer DROP secret; INSERT INTO customer VALUES (2, 'b')")
	p.replicate()
	require.Equal(t, []string{"1|a", "2|b"}, p.target.Texts("SELECT id, name FROM customer ORDER BY id"))
	p.requireNoSecret()
}

func TestFiltersThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	p := newFilterPair(t)
	p.source.Exec(customers + `CREATE TABLE visit (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE visit_1 PARTITION OF visit DEFAULT;
		CREATE DOMAIN address AS text CHECK (VALUE IS NOT NULL); ALTER TABLE visit ADD email address`)
	for want, flags := range map[string][]string{
		"UPDATE and DELETE fail":      {"--where", "customer: name = 'a'"},
		`column "ids" does not exist`: {"--where", "customer: ids = 1"},
		"cannot be published with":    {"--where", "customer: id > random()"},
		"matches no table":            {"--where", "customer: id = 1", "--exclude", "customer"},
		"matches no column":           {"--exclude-column", "customer.secrets"},
		"find its rows by id":         {"--exclude-column", "orders.id"},
		"its domain public.address":   {"--exclude-column", "*.email"},
		"are partitioned by id":       {"--exclude-column", "visit.id"},
	} {
		require.Contains(t, p.run(flags...).requireExit(3).stderr.String(), want)
	}
	p.run("--where", "id = 1").requireExit(2)
	require.Empty(t, p.footprint())
}

func TestAFilteredTableThatLosesItsIdentityIsWithdrawn(t *testing.T) {
	t.Parallel()
	p := newFilterPair(t)
	p.source.Exec("CREATE TABLE item (id int PRIMARY KEY, shop int); ALTER TABLE item REPLICA IDENTITY FULL; INSERT INTO item VALUES (1, 1), (2, 2)")
	run := p.replicate("--where", "item: shop = 1")
	p.source.Exec("ALTER TABLE item REPLICA IDENTITY DEFAULT")
	run.awaitLog("its condition uses more than its replica identity")
	p.source.Exec("UPDATE item SET shop = 3 - shop; ALTER TABLE item REPLICA IDENTITY FULL")
	p.waitFor(run)
	require.Equal(t, []string{"2|1"}, p.target.Texts("TABLE item"))
}
