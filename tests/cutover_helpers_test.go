package tests

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

const (
	fenceIsUp     = "SELECT current_setting('default_transaction_read_only')::boolean"
	fenceTriggers = "SELECT tgrelid::regclass FROM pg_trigger WHERE tgname = 'pgratchet_fence'"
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

func streamingItems(p *pair) *pair {
	p.t.Helper()
	p.source.Exec(createItems + addItems)
	p.replicate()
	return p
}

func requireFenced(t *testing.T, database *pgtest.Database) {
	t.Helper()
	_, err := database.Connect().Exec(t.Context(), "CREATE TABLE too_late ()")
	require.Equal(t, pgerrcode.ReadOnlySQLTransaction, problem.Code(err))
}

// requireBound requires each write to be refused as read-only, although a superuser asks for a read-write transaction.
func requireBound(t *testing.T, database *pgtest.Database, writes ...string) {
	t.Helper()
	for _, write := range writes {
		conn := database.Connect()
		_, err := conn.Exec(t.Context(), "BEGIN READ WRITE; "+write+"; COMMIT")
		require.Equal(t, pgerrcode.ReadOnlySQLTransaction, problem.Code(err), write)
		pg.Close(conn)
	}
}

// stepIs holds for the write that stores a step as begun.
func stepIs(step string) string {
	return fmt.Sprintf("NEW.cutover->>'step' = '%s' AND OLD.cutover->>'step' IS DISTINCT FROM '%[1]s'", step)
}

// stallCutoverAt starts a cutover, and returns while it waits to make the write to its stored state that meets the condition.
func (p *pair) stallCutoverAt(condition string, flags ...string) (cutover *process, proceed func()) {
	p.t.Helper()
	p.target.Exec(`CREATE OR REPLACE FUNCTION pgratchet.stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
		CREATE OR REPLACE TRIGGER stall BEFORE UPDATE ON pgratchet.subscription FOR EACH ROW WHEN (` + condition + `) EXECUTE FUNCTION pgratchet.stall();
		ALTER TABLE pgratchet.subscription ENABLE ALWAYS TRIGGER stall`)
	proceed = holdLocks(p.t, p.target, "SELECT pg_advisory_xact_lock(1)")
	cutover = p.cutover(flags...)
	p.awaitGate()
	return cutover, proceed
}

// stallCutover stops it after its checks, just before it pauses writes.
func (p *pair) stallCutover(flags ...string) (cutover *process, proceed func()) {
	p.t.Helper()
	return p.stallCutoverAt(stepIs("pause"), flags...)
}

// stickCutover returns a cutover whose fence is up, and which cannot drain until the target is released.
func (p *pair) stickCutover(flags ...string) (cutover *process, release func()) {
	p.t.Helper()
	cutover, proceed := p.stallCutover(flags...)
	release = hold(p.t, p.target, "LOCK TABLE item IN SHARE MODE")
	p.source.Exec(addItems)
	proceed()
	p.source.Await(fenceIsUp)
	return cutover, release
}

// requireUndone requires the source to take writes, and the stream to carry them.
func (p *pair) requireUndone() {
	p.t.Helper()
	p.source.Exec(addItems)
	p.requireEqual()
	p.requireNoTraceOfCutover()
}

func (p *pair) requireNoTraceOfCutover() {
	p.t.Helper()
	require.True(p.t, p.target.Bool("SELECT cutover IS NULL FROM pgratchet.subscription"))
	require.Empty(p.t, p.target.Texts(`SELECT slot_name FROM pg_replication_slots WHERE database = current_database()
		UNION ALL SELECT pubname FROM pg_publication WHERE starts_with(pubname, $1)`, p.config.Name))
	require.True(p.t, p.source.Bool("SELECT to_regnamespace('pgratchet') IS NULL"))
	require.Empty(p.t, p.source.Texts(fenceTriggers))
	require.False(p.t, p.source.Bool(fenceIsUp))
}

// pool is a PgBouncer whose one pool leads to a pair's source.
type pool struct {
	*pgserver.Pooler
	t testing.TB
}

const poolName = "shop"

func newPool(p *pair) *pool { return newPoolWith(p, entryFor(p.source)) }

func newPoolWith(p *pair, entry string) *pool {
	p.t.Helper()
	pooler, err := pgserver.StartPooler(context.Background(), entry)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { require.NoError(p.t, pooler.Close()) })
	return &pool{pooler, p.t}
}

func entryFor(database *pgtest.Database) string {
	return database.Server.PoolEntry(poolName, database.Name)
}

func (l *pool) console() string { return l.URL("pgbouncer") }

// repoint is a switch command that points the pool at the target, by the facts that it is given.
func (l *pool) repoint() string {
	return `printf '[databases]\n` + poolName + ` = host=%s port=%s dbname=%s\n' ` +
		`"$PGRATCHET_SWITCH_TARGET_HOST" "$PGRATCHET_SWITCH_TARGET_PORT" "$PGRATCHET_SWITCH_TARGET_DATABASE" > '` + l.DatabasesFile() + "'"
}

// flags have a cutover move the pool.
func (l *pool) flags(more ...string) []string {
	return append([]string{"--pgbouncer", l.console(), "--on-switch", l.repoint()}, more...)
}

// database returns where a client of the pool arrives, and fails if it is kept waiting.
func (l *pool) database() string {
	l.t.Helper()
	psql := pgtest.Target(l.t).Command(context.Background(), "psql", "-XAt", "-c", "SELECT current_database()", l.URL(poolName))
	return lastLines(spawn(l.t, psql).requireExit(0).stdout.String(), 1)
}
