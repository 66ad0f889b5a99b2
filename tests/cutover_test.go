package tests

import (
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// cutover starts `pgratchet cutover`. Other tests' WAL on a shared server counts as lag, so any lag is allowed.
func (p *pair) cutover(flags ...string) *process {
	p.t.Helper()
	return p.cli(append([]string{"cutover", "--max-lag", "1000GB"}, flags...)...)
}

// swapped returns the way back.
func (p *pair) swapped() *pair {
	back := *p
	back.source, back.target, back.config.Source, back.config.Target = p.target, p.source, p.config.Target, p.config.Source
	return &back
}

func requireFenced(t *testing.T, database *pgtest.Database) {
	t.Helper()
	_, err := database.Connect().Exec(t.Context(), "CREATE TABLE too_late ()")
	require.Equal(t, pgerrcode.ReadOnlySQLTransaction, problem.Code(err))
}

func TestCutoverThereAndBackLosesNoCommit(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]func(testing.TB) *pgserver.Server{"two servers": pgtest.Target, "one server": pgtest.Source} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPairOn(t, pgtest.Source(t), target(t))
			p.source.Exec(ledgerSchema)
			app := startApplication(p)
			for round := range int64(3) {
				run := p.replicate()
				app.requireSwitches(round)
				require.NotContains(t, p.cutover("--reverse").requireExit(0).stderr.String(), "--copy none")
				run.requireExit(0)
				app.requireSwitches(round + 1)
				requireFenced(t, p.source)
				p = p.swapped()
			}
			app.requireAllIn(p.source)

			run := p.replicate()
			p.verify(0)
			require.Zero(t, p.target.Int("SELECT count(*) FROM pgratchet.conflict"))
			run.stop()
			for _, way := range []*pair{p, p.swapped()} {
				way.cli("drop", "--yes").requireExit(0)
				require.Empty(t, way.footprint())
			}
		})
	}
}

func TestCutoverHandsOverAndThenGuardsTheTarget(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + addItems + `CREATE SEQUENCE ticket; CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM item;
		CREATE MATERIALIZED VIEW doubled AS SELECT count * 2 AS count FROM total; CREATE MATERIALIZED VIEW unfilled AS TABLE item WITH NO DATA`)
	run := p.replicate()
	p.source.Exec(addItems + "SELECT setval('ticket', 41)")

	footprint, application := p.footprint(), p.source.Connect()
	require.Contains(t, p.cutover("--dry-run", "--reverse").requireExit(0).stdout.String(), "prepare replication back")
	require.NoError(t, application.Ping(t.Context()))
	require.Empty(t, p.swapped().footprint())
	require.Equal(t, footprint, p.footprint())
	p.source.Exec(addItems)

	report := decode[subscriber.CutoverReport](p.cutover("--json"), 0)
	require.True(t, report.Done)
	require.Positive(t, report.PausedSeconds)
	run.requireExit(0)
	requireFenced(t, p.source)
	require.Error(t, application.Ping(t.Context()))
	require.Equal(t, contents(p.source), contents(p.target))
	require.Equal(t, "60|42", p.target.Text("SELECT count, nextval('ticket') FROM doubled"))
	require.False(t, p.target.Bool("SELECT relispopulated FROM pg_class WHERE relname = 'unfilled'"))

	p.target.Exec(addItems)
	require.Contains(t, p.cutover().requireExit(0).stdout.String(), "already been cut over")
	p.run().requireExit(0)
	for _, command := range [][]string{{"verify", "--repair"}, {"resync", "item"}, {"cutover", "--abort"}} {
		require.Contains(t, p.cli(command...).requireExit(1).stderr.String(), "cut over")
	}
	p.cli("drop", "--yes").requireExit(0)
	require.Empty(t, p.footprint())
	require.EqualValues(t, 40, p.target.Int("SELECT count(*) FROM item"))
}

func TestCutoverRefusesUnlessAllIsReady(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + addItems + "CREATE INDEX newest ON item (id DESC)")
	refused := func(cause string, flags ...string) {
		t.Helper()
		require.Contains(t, p.cutover(flags...).requireExit(3).stderr.String(), cause)
	}
	p.replicate().stop()
	refused("is not running")
	p.replicate()

	release := hold(t, p.target, "LOCK TABLE item IN SHARE MODE")
	p.source.Exec("INSERT INTO item SELECT FROM generate_series(1, 1000)")
	refused("more than --max-lag", "--max-lag", "1kB")
	require.Contains(t, p.cutover("--timeout", "300ms").requireExit(1).stderr.String(), "--timeout 300ms")
	p.cli("resync", "item").requireExit(0)
	refused("is not ready")
	release()
	p.wait()

	p.target.Exec("DROP INDEX newest; DELETE FROM item WHERE id = 4")
	refused("index public.newest: missing on the target")
	refused("missing id=4", "--allow-drift")
	p.source.Exec(addItems)
	p.cutover("--allow-drift", "--no-verify").requireExit(0)
}

func TestCutoverCarriesWhatIsNotStreamed(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(keylessLog + `; CREATE UNLOGGED TABLE cache (id serial PRIMARY KEY); INSERT INTO cache DEFAULT VALUES;
		SELECT lo_from_bytea(5001, repeat('x', 5000000)::bytea), lo_from_bytea(5002, 'short'); GRANT SELECT ON LARGE OBJECT 5002 TO PUBLIC`)
	const largeObjects = "SELECT oid, md5(lo_get(oid)), lomacl FROM pg_largeobject_metadata ORDER BY oid"
	p.replicate("--keyless", "inserts")

	p.target.Exec("INSERT INTO cache VALUES (7); SELECT lo_from_bytea(5002, 'other')")
	refusal := p.cutover().requireExit(3).stderr.String()
	require.Contains(t, refusal, "unlogged table public.cache already holds rows")
	require.Contains(t, refusal, "large object 5002 exists on the target")
	p.target.Exec("TRUNCATE cache; SELECT lo_unlink(5002)")

	cutover, proceed := p.stallCutover("log", "--reverse")
	p.source.Exec("UPDATE log SET line = 'edited after the checks'")
	proceed()
	require.Contains(t, cutover.requireExit(0).stdout.String(), "Carried over: unlogged table public.cache\nCarried over: 2 large objects")
	require.Equal(t, contents(p.source), contents(p.target))
	require.Equal(t, p.source.Texts(largeObjects), p.target.Texts(largeObjects))

	back := p.swapped()
	back.replicate()
	back.source.Exec("INSERT INTO cache DEFAULT VALUES; INSERT INTO log VALUES ('new'); SELECT lo_unlink(5001), lo_put(5002, 0, 'S')")
	back.cutover().requireExit(0)
	require.Equal(t, contents(p.source), contents(p.target))
	require.Equal(t, p.source.Texts(largeObjects), p.target.Texts(largeObjects))
}

func TestCutoverThereAndBackWithoutASuperuser(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	first, second := p.useSourceRole(), p.useTargetRole()
	p.source.Exec("GRANT CREATE ON DATABASE " + p.source.Name + " TO " + first + "; GRANT CREATE ON SCHEMA public TO " + first +
		"; SET ROLE " + first + ";" + createItems + addItems + "SELECT lo_from_bytea(5001, 'kept')")
	p.target.Exec("GRANT CREATE ON SCHEMA public TO " + second)
	p.replicate("--no-owner", "--no-acl")
	p.verify(0)
	alone := func(database *pgtest.Database) {
		database.Await("SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database() AND usename = 'postgres'")
	}

	superuser := p.source.Connect()
	refusal := p.cutover().requireExit(3).stderr.String()
	require.Contains(t, refusal, "does not own the source database")
	require.Contains(t, refusal, "may not end the source's sessions")
	require.NoError(t, superuser.Close(t.Context()))
	p.source.Exec("ALTER DATABASE " + p.source.Name + " OWNER TO " + first)
	alone(p.source)

	// The way back needs each role to have the other's privileges.
	refusal = p.cutover("--reverse", "--dry-run").requireExit(3).stderr.String()
	require.Contains(t, p.cutover("--reverse").requireExit(3).stderr.String(), refusal)
	require.Contains(t, refusal, "REPLICATION")
	require.Contains(t, refusal, "session_replication_role")
	p.target.Exec("ALTER ROLE " + second + " REPLICATION; ALTER DATABASE " + p.target.Name + " OWNER TO " + second)
	p.source.Exec("ALTER ROLE " + first + " SET session_replication_role = replica")
	alone(p.source)
	p.cutover("--reverse").requireExit(0)

	back := p.swapped()
	back.source.Exec(addItems)
	back.replicate()
	alone(back.source)
	back.cutover().requireExit(0)
	require.Equal(t, contents(p.source), contents(p.target))
	p.source.Exec(addItems)
}
