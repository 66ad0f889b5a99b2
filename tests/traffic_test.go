package tests

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// runClient runs one of the server's client programs to its end.
func runClient(t testing.TB, database *pgtest.Database, program string, arguments ...string) {
	t.Helper()
	spawn(t, database.Server.Command(context.Background(), program, append(arguments, database.Name)...)).requireExit(0)
}

// startTraffic writes with pgbench until the returned function is called, and no longer.
func startTraffic(t testing.TB, database *pgtest.Database, arguments ...string) (stop func()) {
	t.Helper()
	const sessions = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgbench'"
	arguments = append(arguments, "--no-vacuum", "--time=3600", database.Name)
	pgbench := spawn(t, database.Server.Command(context.Background(), "pgbench", arguments...))
	database.Await("SELECT count(*) > 0 " + sessions)
	return func() {
		t.Helper()
		require.True(t, pgbench.alive(), "pgbench ended early: %s", &pgbench.stderr)
		pgbench.kill()
		database.Await("SELECT count(*) = 0 " + sessions)
	}
}

// flushedLSN returns a position at or after every commit so far.
func flushedLSN(t testing.TB, database *pgtest.Database) subscriber.LSN {
	t.Helper()
	position, err := subscriber.ParseLSN(database.Text("SELECT pg_current_wal_flush_lsn()"))
	require.NoError(t, err)
	return position
}

// awaitApplied waits until apply has passed every commit so far, whether or not all objects are ready.
func (p *pair) awaitApplied() {
	p.t.Helper()
	position := flushedLSN(p.t, p.source)
	p.awaitStatus("apply to reach "+position.String(), func(s *subscriber.StatusReport) bool { return s.AppliedLSN >= position })
}

// awaitReady waits until a table or sequence is ready, and returns its status.
func (p *pair) awaitReady(name string) subscriber.ObjectStatus {
	p.t.Helper()
	return object(p.awaitStatus(name+" to be ready", func(s *subscriber.StatusReport) bool { return object(s, name).State == "ready" }), name)
}

// awaitLockWaiter waits until some session is queued for a lock on the table.
func awaitLockWaiter(t testing.TB, database *pgtest.Database, table string) {
	t.Helper()
	database.Await(`SELECT count(*) > 0 FROM pg_locks JOIN pg_database d ON d.oid = database
		WHERE datname = current_database() AND relation = to_regclass($1) AND NOT granted`, table)
}

// awaitBlockedSlot waits until a new slot is waiting for an open transaction.
func awaitBlockedSlot(t testing.TB, source *pgtest.Database) {
	t.Helper()
	source.Await(`SELECT count(*) > 0 FROM pg_stat_activity
		WHERE datname = current_database() AND backend_type = 'walsender' AND wait_event = 'transactionid'`)
}

// footprint lists the slots, publications and state schema that exist for the pair.
func (p *pair) footprint() []string {
	p.t.Helper()
	return append(p.source.Texts(`SELECT 'slot ' || slot_name FROM pg_replication_slots WHERE database = current_database()
			UNION ALL SELECT 'publication ' || pubname FROM pg_publication`),
		p.target.Texts("SELECT 'schema ' || nspname FROM pg_namespace WHERE nspname = 'pgratchet'")...)
}
