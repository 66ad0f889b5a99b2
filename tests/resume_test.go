package tests

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/subscriber"
)

// newHalfCopy starts a run whose copy of a large table stops, after some ranges, until open is called.
func newHalfCopy(t *testing.T, flags ...string) (p *pair, run *process, open func()) {
	p = newPair(t)
	p.onBoth("CREATE TABLE big (id int PRIMARY KEY, pad text) WITH (autovacuum_enabled = off); CREATE TABLE small (id int PRIMARY KEY)")
	p.source.Exec("INSERT INTO big SELECT generate_series(1, 20000), repeat('x', 700); INSERT INTO small VALUES (1); ANALYZE")
	open = p.gateCopy("big", "id = 10000")
	run = p.run(append(flags, "--schema", "none")...)
	p.awaitGate()
	return p, run, open
}

// rowsAsWritten tells rows that were left alone from rows that were written again.
const rowsAsWritten = "SELECT string_agg(DISTINCT xmin::text, ' ') FROM big WHERE id BETWEEN 1000 AND 8000 UNION ALL SELECT xmin::text FROM small"

// churn changes rows on both sides of the gate, and moves some across it.
func (p *pair) churn() {
	p.t.Helper()
	p.source.Exec("DELETE FROM big WHERE id BETWEEN 100 AND 400 OR id BETWEEN 9900 AND 9950")
	p.source.Exec("UPDATE big SET pad = repeat('moved out', 100) WHERE id < 50")
	p.source.Exec("VACUUM big")
	p.source.Exec(`UPDATE big SET pad = repeat('in', 350) WHERE id BETWEEN 9000 AND 9100;
		UPDATE big SET id = -id WHERE id IN (500, 9500, 19000);
		UPDATE big SET id = 500 WHERE id = 9600;
		INSERT INTO big VALUES (100, 'again'), (30000, 'new');
		INSERT INTO small VALUES (2); DELETE FROM small WHERE id = 2`)
}

func TestRestartKeepsFinishedTablesAndRanges(t *testing.T) {
	t.Parallel()
	p, run, open := newHalfCopy(t)
	p.awaitReady("small")
	p.target.Await("SELECT count(*) > 15000 AND count(*) FILTER (WHERE id <= 8000) = 8000 FROM big")
	p.source.Exec("UPDATE big SET pad = 'spooled' WHERE id IN (600, 9700)")
	p.awaitApplied()
	run.kill()
	written := p.target.Texts(rowsAsWritten)
	p.churn()
	open()

	p.run("--schema", "none")
	p.requireEqual()
	require.Equal(t, written, p.target.Texts(rowsAsWritten))
}

func TestOldSnapshotIsReplacedUnderWrites(t *testing.T) {
	t.Parallel()
	p, _, open := newHalfCopy(t, "--table-jobs", "1", "--max-snapshot-age", "1ms")
	halfway := object(p.status(), "big")
	require.Greater(t, *halfway.LSN2, *halfway.LSN1, "the first snapshot is still in use")
	const firstRanges = "SELECT string_agg(DISTINCT xmin::text, ' ') FROM big WHERE id BETWEEN 1000 AND 8000"
	written := p.target.Text(firstRanges)
	p.churn()
	stopWrites := keepDoing(t, p.source.URL, 5*time.Millisecond, func(conn *pgx.Conn) error {
		return pg.Script(t.Context(), conn, "UPDATE big SET pad = pad || 'y' WHERE id = (SELECT 10001 + (random() * 9000)::int)")
	})
	open()
	require.Greater(t, *p.awaitReady("big").LSN2, *halfway.LSN2)
	stopWrites()
	p.requireEqual()
	require.Equal(t, written, p.target.Text(firstRanges))
}

func TestTableThatCannotBePatchedOutlastsTheSnapshotAge(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth("CREATE TABLE big (pad text)")
	p.source.Exec("INSERT INTO big SELECT repeat('x', 700) FROM generate_series(1, 12000); ANALYZE big")
	p.run("--schema", "none", "--max-snapshot-age", "1ms")
	p.awaitReady("big")
	p.requireEqual()
}

func TestSlotAdvancesDuringTheCopy(t *testing.T) {
	t.Parallel()
	p, _, open := newHalfCopy(t)
	p.churn()
	p.awaitAcknowledged()
	require.EqualValues(t, "copying", object(p.status(), "big").State)
	open()
	p.requireEqual()
}

func TestTableRewrittenDuringItsCopy(t *testing.T) {
	t.Parallel()
	for name, rewrite := range map[string]string{
		"rewritten": "ALTER TABLE big ALTER pad TYPE text USING pad || ''",
		"truncated": "TRUNCATE big; INSERT INTO big VALUES (1, 'after')",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, run, open := newHalfCopy(t, "--table-jobs", "1")
			// The rewrite closes this hole, so that every row moves.
			p.source.Exec("DELETE FROM big WHERE id < 3000")
			conn, done := p.source.Connect(), make(chan error, 1)
			go func() { done <- pg.Script(t.Context(), conn, rewrite) }()
			awaitLockWaiter(t, p.source, "big")
			open()
			require.NoError(t, <-done)
			p.requireEqual()
			require.Contains(t, run.stderr.String(), "table changed after the snapshot was taken")
		})
	}
}

func TestWaitingForASlotNamesTheBlocker(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.source.Exec(eventTable)
	commit := hold(t, p.source, "SELECT pg_current_xact_id()")
	blocker := "the open transaction of pid " + p.source.Text("SELECT pid FROM pg_stat_activity WHERE state = 'idle in transaction'")
	p.run().awaitLog(blocker)
	p.awaitStatus(blocker, func(s *subscriber.StatusReport) bool { return strings.Contains(s.Waiting, blocker) })
	commit()
	p.requireEqual()
}
