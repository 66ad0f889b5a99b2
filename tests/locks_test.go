package tests

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func begin(t testing.TB, database *pgtest.Database, sql string) *pgx.Conn {
	t.Helper()
	conn := database.Connect()
	require.NoError(t, pg.Script(context.Background(), conn, "BEGIN; "+sql))
	return conn
}

// hold runs SQL in a transaction that stays open until the returned function commits it.
func hold(t testing.TB, database *pgtest.Database, sql string) (commit func()) {
	t.Helper()
	conn := begin(t, database, sql)
	return func() { require.NoError(t, pg.Script(context.Background(), conn, "COMMIT")) }
}

// holdLocks keeps the locks that the SQL takes until the returned function ends its session.
func holdLocks(t testing.TB, database *pgtest.Database, sql string) (release func()) {
	t.Helper()
	conn := begin(t, database, sql)
	return func() { pg.Close(conn) }
}

// gateCopy makes the target's writes of the rows that meet a condition wait until the returned function is called.
// A trigger would not do: a table that has one is copied whole.
func (p *pair) gateCopy(table, condition string) (open func()) {
	p.t.Helper()
	p.target.Exec(fmt.Sprintf("ALTER TABLE %s ADD CHECK (CASE WHEN %s THEN pg_advisory_xact_lock_shared(1)::text = '' END)", table, condition))
	return hold(p.t, p.target, "SELECT pg_advisory_xact_lock(1)")
}

func (p *pair) awaitGate() {
	p.t.Helper()
	p.target.Await(`SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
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
