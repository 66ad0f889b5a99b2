package tests

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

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
	cutover, proceed := p.stallCutover("--reverse")
	cutover.kill()
	proceed()
	require.Contains(t, p.cutover("--dry-run").requireExit(0).stdout.String(), "compare every row")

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

	// This one writes nothing. It only keeps the fence waiting while a writer in replica mode gets round it.
	cutover, proceed := p.stallCutover()
	p.source.Exec("BEGIN; PREPARE TRANSACTION 'slow'")
	proceed()
	cutover.awaitLog(waiting)
	override := spawn(t, p.source.Server.Command(t.Context(), "psql", "--no-psqlrc", "-c",
		"BEGIN READ WRITE; SET session_replication_role = replica; INSERT INTO item VALUES (0); COMMIT", p.source.Name))
	awaitLockWaiter(t, p.source, "item")
	p.source.Exec("COMMIT PREPARED 'slow'")
	require.Contains(t, cutover.requireExit(1).stderr.String(), "after the marker")
	override.exit()
	p.requireUndone()

	cutover, proceed = p.stallCutover()
	p.source.Exec("BEGIN; INSERT INTO item VALUES (-1); PREPARE TRANSACTION 'slow'")
	proceed()
	cutover.awaitLog(waiting)
	p.source.Exec("COMMIT PREPARED 'slow'")
	cutover.requireExit(0)
	require.True(t, p.target.Bool("SELECT EXISTS (SELECT FROM item WHERE id = -1)"))
}

func TestCutoverThatFreezesLetsWritersGo(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	cutover, proceed := p.stallCutoverAt(stepIs("fence"), "--no-verify", "--timeout", "4s")
	require.NoError(t, cutover.command.Process.Signal(syscall.SIGSTOP))
	proceed()
	p.source.Exec("SET lock_timeout = '50s';" + addItems)

	// Its lock lapses too.
	pgtest.Eventually(t, "--abort to get the lock", func() bool { return p.cutover("--abort").exit() == 0 })
	require.NoError(t, cutover.command.Process.Signal(syscall.SIGCONT))
	cutover.requireExit(1)
	p.requireUndone()
}

func TestCutoverIsUndoneThroughAReadWriteURL(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.config.Source += "?target_session_attrs=read-write"
	streamingItems(p)
	require.Contains(t, p.cutover("--on-switch", "exit 7").requireExit(1).stderr.String(), "exit status 7\nThe cutover was undone")
	p.requireUndone()

	p.cutover("--reverse").requireExit(0)
	back := p.swapped()
	back.source.Exec("CREATE INDEX ON item (id DESC);" + addItems)
	back.requireSameAfterCutover(back.run())
}

func TestCutoverGoesBackWhenTheSchemaChanges(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	cutover, proceed := p.stallCutover("--reverse")
	p.source.Exec("CREATE TABLE late (id serial PRIMARY KEY); INSERT INTO late DEFAULT VALUES; CREATE UNLOGGED TABLE cart AS SELECT 1 AS n")
	proceed()
	require.Contains(t, cutover.requireExit(0).stderr.String(), "going back")
	p.requireJudged(judgement{afterCutover: true})
	requireBound(t, p.source, "DELETE FROM late", "DELETE FROM cart")

	back := p.swapped()
	back.source.Exec("INSERT INTO late DEFAULT VALUES; INSERT INTO cart VALUES (2)")
	back.requireSameAfterCutover(back.run())
}
