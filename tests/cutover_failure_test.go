package tests

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

const fenceIsUp = "SELECT current_setting('default_transaction_read_only')::boolean"

// stallCutover starts a cutover, and stops it after its checks and just before it pauses writes.
func (p *pair) stallCutover(table string, flags ...string) (cutover *process, proceed func()) {
	p.t.Helper()
	proceed = holdLocks(p.t, p.source, "LOCK TABLE "+table+" IN SHARE UPDATE EXCLUSIVE MODE")
	cutover = p.cutover(flags...)
	awaitLockWaiter(p.t, p.source, table)
	return cutover, proceed
}

// stickCutover returns a cutover whose fence is up, and which cannot drain until the target is released.
func (p *pair) stickCutover(flags ...string) (cutover *process, release func()) {
	p.t.Helper()
	cutover, proceed := p.stallCutover("item", flags...)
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
	require.True(p.t, p.target.Bool("SELECT cutover IS NULL FROM pgratchet.subscription"))
	require.Empty(p.t, p.swapped().footprint())
}

func streamingItems(p *pair) *pair {
	p.t.Helper()
	p.source.Exec(createItems + addItems)
	p.replicate()
	return p
}

func TestCutoverThatTimesOutIsUndone(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	cutover, release := p.stickCutover("--timeout", "6s", "--reverse")
	log := cutover.requireExit(1).stderr.String()
	require.Contains(t, log, "longer than --timeout 6s: gave up waiting: the target is at")
	require.Contains(t, log, "The cutover was undone")
	release()
	p.requireUndone()
}

func TestCutoverThatIsInterruptedIsUndone(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	cutover, release := p.stickCutover()
	require.NoError(t, cutover.command.Process.Signal(os.Interrupt))
	require.Contains(t, cutover.requireExit(1).stderr.String(), "The cutover was undone")
	release()
	p.requireUndone()
}

func TestCutoverThatIsKilledCanBeAborted(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	cutover, release := p.stickCutover("--reverse")
	cutover.kill()
	release()
	require.Contains(t, p.cutover("--abort").requireExit(0).stdout.String(), "was undone")
	p.requireUndone()
	require.Contains(t, p.cutover("--abort").requireExit(0).stdout.String(), "No cutover")
}

func TestCutoverThatIsKilledCanBeFinished(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	// Killed before the fence, it starts afresh, and remembers the way back.
	cutover, proceed := p.stallCutover("item", "--reverse")
	cutover.kill()
	proceed()
	require.Contains(t, p.cutover("--dry-run").requireExit(0).stdout.String(), "compare every row")
	p.source.Await("SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'")

	cutover, release := p.stickCutover()
	cutover.kill()
	release()
	p.cutover().requireExit(0)
	requireFenced(t, p.source)
	require.Equal(t, contents(p.source), contents(p.target))

	back := p.swapped()
	back.source.Exec(addItems)
	back.replicate()
	back.requireEqual()

	// A rollback that fails leaves the old source as fenced as it was.
	hold(t, back.source, "DELETE FROM item WHERE false")
	require.Contains(t, back.cutover("--fence", "none", "--no-verify").requireExit(1).stderr.String(), "is still being written")
	requireFenced(t, p.source)
}

func TestCutoverWithoutAFenceFailsIfAWriterGoesOn(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	p.source.Exec("INSERT INTO item VALUES (0)")
	for write, cause := range map[string]string{
		"UPDATE item SET id = 0 WHERE id = 0": "after the marker",
		"SELECT nextval('item_id_seq')":       "sequence public.item_id_seq moved after the marker",
	} {
		stop := p.startWriting(100, write)
		require.Contains(t, p.cutover("--fence", "none").requireExit(1).stderr.String(), cause)
		stop()
	}
	// It has written nothing yet, and so holds up no other test's slot.
	commit := hold(t, p.source, "DELETE FROM item WHERE false")
	require.Contains(t, p.cutover("--fence", "none").requireExit(1).stderr.String(), "is still being written")
	commit()
	p.requireUndone()

	p.cutover("--fence", "none").requireExit(0)
	require.False(t, p.source.Bool(fenceIsUp))
}

func TestCutoverWaitsForPreparedTransactionsAndCatchesAnOverride(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPrivatePair(t, map[string]string{"max_prepared_transactions": "2"}))
	const waiting = "waiting: prepared transactions on the source: 'slow'"

	// This one writes nothing. It only keeps the fence waiting while a writer gets round it.
	cutover, proceed := p.stallCutover("item")
	p.source.Exec("BEGIN; PREPARE TRANSACTION 'slow'")
	proceed()
	cutover.awaitLog(waiting)
	override := spawn(t, p.source.Server.Command(t.Context(), "psql", "--no-psqlrc", "-c", "BEGIN READ WRITE; INSERT INTO item VALUES (0); COMMIT", p.source.Name))
	awaitLockWaiter(t, p.source, "item")
	p.source.Exec("COMMIT PREPARED 'slow'")
	require.Contains(t, cutover.requireExit(1).stderr.String(), "after the marker")
	override.exit()
	p.requireUndone()

	cutover, proceed = p.stallCutover("item")
	p.source.Exec("BEGIN; INSERT INTO item VALUES (-1); PREPARE TRANSACTION 'slow'")
	proceed()
	cutover.awaitLog(waiting)
	p.source.Exec("COMMIT PREPARED 'slow'")
	cutover.requireExit(0)
	require.True(t, p.target.Bool("SELECT EXISTS (SELECT FROM item WHERE id = -1)"))
}
