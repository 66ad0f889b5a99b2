package tests

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// pair is a source and a target database, and a subscription between them.
type pair struct {
	t              testing.TB
	source, target *pgtest.Database
	// config holds the name and the connection strings that pgratchet is given.
	config subscriber.Config
}

// newPair makes two empty databases on the shared servers.
func newPair(t testing.TB) *pair { return newPairOn(t, pgtest.Source(t), pgtest.Target(t)) }

func newPairOn(t testing.TB, source, target *pgserver.Server) *pair {
	p := &pair{t: t, source: pgtest.NewDatabase(t, source), target: pgtest.NewDatabase(t, target)}
	// Slot names are shared by a whole server.
	p.config = subscriber.Config{Source: p.source.URL, Target: p.target.URL, Name: p.source.Name}
	return p
}

// newPrivatePair has a source server of its own. A test needs one to restart it, or to hold a
// writing transaction open there, which would block every other test's new slot.
func newPrivatePair(t testing.TB, settings map[string]string) *pair {
	return newPairOn(t, pgtest.Private(t, pgtest.Source(t), pgserver.Options{Settings: settings}), pgtest.Target(t))
}

func (p *pair) onBoth(sql string) {
	p.t.Helper()
	p.source.Exec(sql)
	p.target.Exec(sql)
}

// cli starts a pgratchet command for this subscription.
func (p *pair) cli(arguments ...string) *process {
	p.t.Helper()
	return p.cliWith(nil, arguments...)
}

// cliWith is cli with more environment variables.
func (p *pair) cliWith(variables []string, arguments ...string) *process {
	p.t.Helper()
	command := pgratchet(p.t, append(arguments, "--source", p.config.Source, "--target", p.config.Target, "--name", p.config.Name)...)
	command.Env = append(command.Env, variables...)
	return spawn(p.t, command)
}

// run starts `pgratchet run`.
func (p *pair) run(flags ...string) *process {
	p.t.Helper()
	return p.cli(append([]string{"run"}, flags...)...)
}

// replicate starts `pgratchet run` and waits until it has caught up.
func (p *pair) replicate(flags ...string) *process {
	p.t.Helper()
	run := p.run(flags...)
	p.waitFor(run)
	return run
}

// waitFor waits until the target has caught up, and fails at once if the run ends instead.
func (p *pair) waitFor(run *process) {
	p.t.Helper()
	wait := p.cli("wait", "--timeout", "2m")
	select {
	case <-run.exited:
		require.FailNow(p.t, "the run ended", run.shownLog())
	case <-wait.exited:
		wait.requireExit(0)
	}
}

// wait waits until the target has caught up.
func (p *pair) wait() {
	p.t.Helper()
	p.cli("wait", "--timeout", "2m").requireExit(0)
}

// status runs `pgratchet status --json`.
func (p *pair) status() *subscriber.StatusReport {
	p.t.Helper()
	return decode[*subscriber.StatusReport](p.cli("status", "--json"), 0)
}

// object returns the status of a table or sequence, or the zero value.
func object(report *subscriber.StatusReport, name string) subscriber.ObjectStatus {
	for _, o := range report.Objects {
		if o.Name == name {
			return o
		}
	}
	return subscriber.ObjectStatus{}
}

// requireEqual waits, and then requires every table and sequence of the source to be equal on the target.
func (p *pair) requireEqual() {
	p.t.Helper()
	p.wait()
	report, err := compare.Databases(context.Background(), p.source.URL, p.target.URL, compare.Options{NoSchema: true, Jobs: 1})
	require.NoError(p.t, err)
	require.True(p.t, report.Equal, "%s", report)
	require.Equal(p.t, contents(p.source), contents(p.target))
}

// contents digests each table and sequence in plain SQL, so that it can judge pgratchet's own comparison too.
func contents(database *pgtest.Database) []string {
	return database.Texts(`SELECT c.oid::regclass, (xpath('//digest/text()', query_to_xml(format(CASE c.relkind
			WHEN 'S' THEN 'SELECT last_value || '' '' || is_called AS digest FROM %s'
			ELSE 'SELECT count(*) || '' rows '' || coalesce(sum(hashtextextended(ROW(t.*)::text, 0)), 0) AS digest FROM ONLY %s AS t'
			END, c.oid::regclass), false, false, '')))[1]
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'S') AND n.nspname NOT IN ('pgratchet', 'information_schema') AND n.nspname !~ '^pg_'
		ORDER BY c.oid::regclass::text COLLATE "C"`)
}

// footprint lists the slots, publications and state that exist for the pair. A fence keeps the schema, for its function.
func (p *pair) footprint() []string {
	p.t.Helper()
	return append(p.source.Texts(`SELECT 'slot ' || slot_name FROM pg_replication_slots WHERE database = current_database()
			UNION ALL SELECT 'publication ' || pubname FROM pg_publication`),
		p.target.Texts(`SELECT 'schema ' || nspname FROM pg_namespace n WHERE nspname = 'pgratchet'
			AND (to_regproc('pgratchet.fence') IS NULL OR EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid))`)...)
}
