package tests

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

const everyKind = customers + `CREATE TABLE log (line text); INSERT INTO log VALUES ('a'), ('a');
	CREATE UNLOGGED TABLE cache (id serial PRIMARY KEY); INSERT INTO cache DEFAULT VALUES;
	CREATE TABLE visit (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY) PARTITION BY HASH (id);
	CREATE TABLE visit_0 PARTITION OF visit FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE visit_1 PARTITION OF visit FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	INSERT INTO visit SELECT FROM generate_series(1, 10);
	CREATE FUNCTION known(int) RETURNS bool LANGUAGE sql STABLE AS 'SELECT EXISTS (SELECT FROM public.visit WHERE id = $1)';
	CREATE TABLE audit (visit int CHECK (known(visit))); INSERT INTO audit VALUES (3);
	CREATE MATERIALIZED VIEW busy AS SELECT customer FROM orders; CREATE INDEX ON busy (customer);
	ALTER TABLE log ENABLE ROW LEVEL SECURITY; CREATE POLICY open ON log USING (true); GRANT SELECT ON log TO PUBLIC;
	CREATE SEQUENCE countdown INCREMENT -1; SELECT nextval('countdown'); CREATE PUBLICATION own FOR TABLE orders;
	CREATE FOREIGN DATA WRAPPER far; CREATE SERVER away FOREIGN DATA WRAPPER far; CREATE USER MAPPING FOR PUBLIC SERVER away OPTIONS (password 'x');
	SELECT lo_from_bytea(4711, 'large');`

// bigTable is large enough to be copied in ranges.
const bigTable = `CREATE TABLE big (id int PRIMARY KEY, amount int, filler text) WITH (fillfactor = 10);
	INSERT INTO big SELECT g, 0, repeat('x', 100) FROM generate_series(1, 10000) g; ANALYZE big;`

func TestCloneIsTheSameDatabase(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, map[string]string{"wal_level": "replica"})
	p.source.Exec(everyKind + bigTable)
	report := decode[subscriber.CloneReport](p.cli("clone", "--json"), 0)
	require.Equal(t, []any{8, int64(10032), []string{"1 large object"}}, []any{report.Tables, report.Rows, report.Carried})
	requireCloned := func() {
		t.Helper()
		require.Empty(t, p.footprint()[1:])
		require.Equal(t, contents(p.source), contents(p.target))
		require.Empty(t, p.schemaDifferences())
		const rest = "SELECT lo_get(4711), count(*) FROM busy"
		require.Equal(t, p.source.Text(rest), p.target.Text(rest))
		p.cli("verify").requireExit(0)
	}
	requireCloned()

	p.source.Exec("DELETE FROM orders WHERE id > 3; DELETE FROM customer WHERE id > 5; INSERT INTO cache DEFAULT VALUES; REFRESH MATERIALIZED VIEW busy; SELECT lo_put(4711, 0, 'L')")
	require.Contains(t, p.cli("clone").requireExit(3).stderr.String(), "--copy reconcile")
	p.cli("clone", "--copy", "reconcile").requireExit(0)
	requireCloned()
}

func TestRenewedCloneKeepsAndNamesWhatOnlyTheTargetHas(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(customers + "SELECT lo_from_bytea(1, 'theirs')")
	p.target.Exec("CREATE TABLE file AS SELECT lo_from_bytea(2, 'mine') AS content")
	told := p.cli("clone", "--copy", "reconcile", "--exclude-column", "customer.secret").requireExit(0).stderr.String()
	for _, warning := range []string{"tables=public.file", "kept large objects", "does not hold for large objects"} {
		require.Contains(t, told, warning)
	}
	require.Equal(t, "mine", p.target.Text("SELECT encode(lo_get(content), 'escape') FROM file"))
	require.Contains(t, p.cli("verify", "--exclude-column", "customer.secret").requireExit(0).stdout.String(), "not compared: large objects")
}

func TestCloneLeavesASubscriptionsTablesAlone(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(customers)
	p.replicate("--exclude-column", "customer.secret").stop()
	require.Contains(t, p.cli("clone", "--copy", "reconcile").requireExit(3).stderr.String(), "already replicated into this target")
	p.requireNoSecret()
}

func TestCloneOfAStandbyNeedsOnlySelect(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.source.Exec(customers + "CREATE UNLOGGED TABLE cache (id serial); INSERT INTO cache DEFAULT VALUES; SELECT lo_create(1)")
	role, _ := bareRole(p.source)
	p.source.Exec("GRANT SELECT ON ALL TABLES IN SCHEMA public TO " + role + "; GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO " + role)
	p.config.Source = standbyOf(t, p.source, nil).URL + "?user=" + role
	owner, url := bareRole(p.target)
	p.target.Exec("GRANT CREATE ON SCHEMA public TO " + owner)
	p.config.Target = url
	flags := []string{"clone", "--no-owner", "--no-acl", "--where", "customer: name = 'name' AND id < 4", "--exclude-column", "customer.secret"}
	require.Contains(t, p.cli(flags...).requireExit(3).stderr.String(), "large object 1 cannot be read")
	require.Empty(t, contents(p.target))
	require.Contains(t, p.cli(append(flags, "--exclude-object", "large object *")...).requireExit(0).stderr.String(), "public.cache is unlogged")
	require.Equal(t, "3|10", p.target.Text("SELECT count(*), nextval('orders_id_seq') FROM customer"))
	p.requireNoSecret()
}

// newGatedClone returns a clone that stands in the middle of table big, and has yet to come to table later.
func newGatedClone(t *testing.T) (p *pair, clone *process, open func()) {
	p = newPair(t)
	p.onBoth("CREATE TABLE big (id int, amount int, filler text) WITH (fillfactor = 10)")
	p.source.Exec(`INSERT INTO big SELECT g, 0, repeat('x', 100) FROM generate_series(1, 12000) g; ALTER TABLE big ADD PRIMARY KEY (id);
		CREATE TABLE later (LIKE big INCLUDING ALL) WITH (fillfactor = 10); INSERT INTO later SELECT * FROM big LIMIT 9000; ANALYZE`)
	open = p.gateCopy("big", "id = 6000")
	clone = p.cli("clone", "--table-jobs", "1", "--exclude-object", "check *")
	p.target.Await("SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))")
	return p, clone, open
}

func TestCloneIsOfOneMoment(t *testing.T) {
	t.Parallel()
	p, clone, open := newGatedClone(t)
	before := contents(p.source)
	p.source.Exec("UPDATE big SET amount = 1; DELETE FROM later; SELECT lo_create(1)")
	require.Contains(t, p.cli("clone").requireExit(1).stderr.String(), "another clone")
	open()
	clone.requireExit(0)
	require.Equal(t, before, contents(p.target))
	require.Zero(t, p.target.Int("SELECT count(*) FROM pg_largeobject_metadata"))
}

func TestCloneStartsAgainAfterATruncate(t *testing.T) {
	t.Parallel()
	p, clone, open := newGatedClone(t)
	p.asPatientApplication("BEGIN; LOCK big; UPDATE big SET amount = 1; TRUNCATE later; INSERT INTO later VALUES (1); COMMIT")
	open()
	require.Contains(t, clone.requireExit(0).stderr.String(), "under a new snapshot")
	require.Equal(t, contents(p.source), contents(p.target))
}

func TestInterruptedCloneSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	p, clone, open := newGatedClone(t)
	require.NoError(t, clone.command.Process.Signal(os.Interrupt))
	require.Contains(t, clone.requireExit(1).stderr.String(), "run the same command with --copy reconcile")
	open()
	pgtest.Eventually(t, "the next clone to be refused", func() bool { return p.cli("clone").exit() == 3 })
	p.cli("clone", "--copy", "reconcile", "--exclude-object", "check *").requireExit(0)
	require.Equal(t, contents(p.source), contents(p.target))
	require.EqualValues(t, 2, p.target.Int("SELECT count(*) FROM pg_indexes WHERE schemaname = 'public'"))
	require.Empty(t, p.footprint())
}

func TestCloneNamesWhatTheTargetRefuses(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + "CREATE PUBLICATION everything FOR ALL TABLES")
	role := p.useTargetRole()
	p.target.Exec("GRANT CREATE ON SCHEMA public TO " + role)
	require.Contains(t, p.cli("clone", "--no-owner", "--no-acl").requireExit(3).stdout.String(), "CREATE PUBLICATION everything")
}
