package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/subscriber"
)

const ownWalsender = "FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid WHERE slot_name = $1"

// awaitSent waits until the walsender has sent every commit so far.
func (p *pair) awaitSent() {
	p.t.Helper()
	p.source.Await("SELECT sent_lsn >= $2::text::pg_lsn "+ownWalsender, p.config.Name, flushedLSN(p.t, p.source).String())
}

// awaitStatusUpdate waits until the run has reported to the source once more.
func (p *pair) awaitStatusUpdate() {
	p.t.Helper()
	p.source.Await("SELECT reply_time > $2::text::timestamptz "+ownWalsender, p.config.Name, p.source.Text("SELECT now()"))
}

// requireOnlyStoredIsAcknowledged reads the slot first, since both only move forward.
func (p *pair) requireOnlyStoredIsAcknowledged() {
	p.t.Helper()
	acknowledged := p.source.Text("SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = $1", p.config.Name)
	require.Zero(p.t, p.target.Int("SELECT greatest($1::text::pg_lsn - lsn, 0)::bigint FROM pgratchet.position", acknowledged),
		"bytes of WAL that the source may forget, and the target has not stored")
}

func TestNothingIsAcknowledgedBeforeItsCommit(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]string{
		"a row":                  "INSERT INTO event VALUES ('once')",
		"a keepalive's position": "CREATE TEMP TABLE moves_the_position ()",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// On a shared server, other tests' WAL would be what the held commit stores.
			p := newPrivatePair(t, nil)
			p.source.Exec(eventTable)
			p.replicate().stop()
			p.target.Exec(commitGate)
			run := p.replicate()
			release := holdLocks(t, p.target, "SELECT pg_advisory_xact_lock(1)")
			p.source.Exec(write)
			p.awaitGate()
			p.awaitSent()
			// The first may have been on its way already.
			p.awaitStatusUpdate()
			p.awaitStatusUpdate()
			p.requireOnlyStoredIsAcknowledged()

			run.kill()
			p.target.Exec("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'")
			release()
			p.replicate()
			p.requireEqual()
		})
	}
}

func TestBulkFetchingMovesTheSlotOnlyToWhatIsStored(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ memory, stalled, lastQuery string }{
		"while a chunk is read": {"1MB", "count(*) FILTER (WHERE query ~ '^FETCH') > 0", "pg_replication_slot_advance"},
		// The fetcher's last look at the slot comes after the last chunk.
		"after the last chunk": {"256MB", "count(*) FILTER (WHERE query ~ '^(FETCH|BEGIN;)') = 0", "pg_replication_slot_advance|idle_replication_slot_timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := withBacklog(t, nil)
			release := hold(t, p.target, "LOCK late IN SHARE MODE")
			run := p.run("--bulk-above", "64kB", "--max-memory", c.memory)
			run.awaitLog("fetching the backlog in bulk")
			awaitLockWaiter(t, p.target, "late")
			p.source.Await("SELECT "+c.stalled+` AND bool_or(query ~ $1 AND query !~ '^BEGIN;'
				AND state = 'idle' AND state_change < now() - interval '200ms' OR backend_type = 'walsender')
				FROM pg_stat_activity WHERE pid <> pg_backend_pid()`, c.lastQuery)
			p.requireOnlyStoredIsAcknowledged()
			release()
			p.requireEqual()
		})
	}
}

// A commit that waits for a synchronous standby is in the WAL, and no snapshot sees it yet.
func TestCommitThatAnOrdinarySnapshotMissesIsApplied(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, map[string]string{"max_replication_slots": "1", "synchronous_standby_names": "absent", "synchronous_commit": "local"})
	p.source.Exec(eventTable + "; INSERT INTO event VALUES ('copied')")
	p.replicate()

	releaseSnapshot := hold(t, p.source, "SELECT pg_current_xact_id()")
	p.cli("resync", "event").requireExit(0)
	p.awaitStatus("the snapshot to wait", func(s *subscriber.StatusReport) bool { return strings.Contains(s.Waiting, "snapshot is blocked") })
	conn, committed := p.source.Connect(), make(chan error, 1)
	go func() {
		committed <- pg.Script(t.Context(), conn, "SET synchronous_commit = on; INSERT INTO event VALUES ('missed')")
	}()
	const waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	p.source.Await("SELECT count(*) = 1 " + waiting)
	afterCommit := flushedLSN(t, p.source)
	releaseSnapshot()

	table := p.awaitReady("event")
	require.LessOrEqual(t, afterCommit, *table.LSN2)
	require.EqualValues(t, 1, table.RowsCopied)
	p.source.Exec("SELECT pg_cancel_backend(pid) " + waiting)
	require.NoError(t, <-committed)
	p.requireEqual()
}
