package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSequenceReadAheadOfApplySkipsOlderChanges(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.onBoth("CREATE TABLE ticket (id serial PRIMARY KEY); CREATE TABLE note (id int PRIMARY KEY)")
	const (
		sell       = "INSERT INTO ticket SELECT FROM generate_series(1, 10)"
		lastValue  = "SELECT last_value FROM ticket_id_seq"
		blockReads = "ALTER SEQUENCE ticket_id_seq OWNER TO CURRENT_USER"
	)
	p.source.Exec(sell)

	// An open nextval on the target delays the sequence's first sync, while apply moves past LSN1.
	releaseSequence := hold(t, p.target, "SELECT nextval('ticket_id_seq')")
	run := p.run("--schema", "none")
	p.awaitReady("note")
	p.source.Exec("INSERT INTO note VALUES (1)")
	p.awaitApplied()

	// Apply stops at what will be LSN3, and the source goes on.
	releaseApply := hold(t, p.target, "LOCK note IN SHARE MODE")
	p.source.Exec("INSERT INTO note VALUES (2)")
	awaitLockWaiter(t, p.target, "note")
	beforeOlder := flushedLSN(t, p.source)
	p.source.Exec(sell)
	afterOlder := flushedLSN(t, p.source)
	p.source.Exec("SELECT nextval('ticket_id_seq') FROM generate_series(1, 5); INSERT INTO note VALUES (3)")

	// A read from before those writes may still be waiting for the target. Once a later one has failed, none is.
	releaseSource := hold(t, p.source, blockReads)
	run.awaitLog("locked by open DDL on the source")
	releaseSource()
	releaseSequence()
	sequence := p.awaitReady("ticket_id_seq")
	require.Less(t, *sequence.LSN1, *sequence.LSN3)
	require.Less(t, *sequence.LSN3, beforeOlder)
	require.Less(t, afterOlder, *sequence.LSN2)
	require.EqualValues(t, 25, p.target.Int(lastValue))
	require.Zero(t, p.target.Int("SELECT count(*) FROM ticket WHERE id > 10"), "the older change is still to come")

	// The skip rule: the source's sequence cannot be read now, so the rows arrive only if it is skipped.
	releaseSource = hold(t, p.source, blockReads)
	releaseApply()
	p.target.Await("SELECT count(*) = 20 FROM ticket")
	require.EqualValues(t, 25, p.target.Int(lastValue), "a change that drew 20 must not take the sequence back")
	releaseSource()
	p.requireEqual()

	// The forward-only rule: a change after LSN2 has the sequence read again, and it is further on the target.
	p.target.Exec("SELECT nextval('ticket_id_seq') FROM generate_series(1, 100)")
	p.source.Exec(sell)
	p.wait()
	require.EqualValues(t, 35, p.target.Int("SELECT max(id) FROM ticket"))
	require.EqualValues(t, 125, p.target.Int(lastValue))
	require.True(t, object(p.status(), "ticket_id_seq").Ahead)
}

func TestCopiedRowsWaitForTheirSequence(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth("CREATE TABLE ticket (id serial PRIMARY KEY); CREATE TABLE note (id int PRIMARY KEY)")
	p.source.Exec("INSERT INTO ticket SELECT FROM generate_series(1, 10)")

	releaseSequence := hold(t, p.target, "SELECT nextval('ticket_id_seq')")
	run := p.run("--schema", "none")
	p.awaitReady("note")
	run.awaitLog("sequence public.ticket_id_seq is locked by an open transaction on the target")
	require.Zero(t, p.target.Int("SELECT count(*) FROM ticket"), "the target would hand out these rows' ids again")
	releaseSequence()
	p.requireEqual()
}

func TestTableCopiedUnderALaterSnapshotSkipsWhatItHolds(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	// Nothing but the skip rule keeps a row from arriving twice.
	p.onBoth(eventTable)
	p.source.Exec("INSERT INTO event VALUES ('1 before LSN1')")

	releaseCopy := hold(t, p.target, "LOCK event IN SHARE MODE")
	run := p.run("--schema", "none")
	awaitLockWaiter(t, p.target, "event")
	beforeSpooled := flushedLSN(t, p.source)
	p.source.Exec("INSERT INTO event VALUES ('2 spooled')")
	p.awaitApplied()
	run.kill()
	p.source.Exec("INSERT INTO event VALUES ('3 not yet streamed')")
	afterUnstreamed := flushedLSN(t, p.source)
	p.target.Exec(`SELECT pg_terminate_backend(pid, 60000) FROM pg_locks JOIN pg_database d ON d.oid = database
		WHERE datname = current_database() AND NOT granted`)

	// Once the copy waits again it has its new snapshot.
	p.run("--schema", "none")
	awaitLockWaiter(t, p.target, "event")
	p.source.Exec("INSERT INTO event VALUES ('4 after LSN2')")
	releaseCopy()
	p.wait()

	require.Equal(t, []string{"1 before LSN1", "2 spooled", "3 not yet streamed", "4 after LSN2"},
		p.target.Texts("SELECT what FROM event ORDER BY what"))
	table := object(p.status(), "event")
	require.EqualValues(t, 3, table.RowsCopied)
	require.LessOrEqual(t, *table.LSN1, beforeSpooled)
	require.LessOrEqual(t, afterUnstreamed, *table.LSN2)
	require.LessOrEqual(t, *table.LSN2, *table.LSN3)
}
