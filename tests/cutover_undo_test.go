package tests

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
)

func TestUndoSendsBackClientsThatTurnedToTheTarget(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	bystander := p.target.Connect()
	cutover, proceed := p.stallCutoverAt(stepIs("complete"))
	idle := p.target.Connect()
	writer := spawn(t, p.target.Server.Command(t.Context(), "psql", "--no-psqlrc", "-c", "INSERT INTO item VALUES (0)", p.target.Name))
	awaitLockWaiter(t, p.target, "item")
	require.NoError(t, cutover.command.Process.Signal(os.Interrupt))
	p.target.Await("SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'")
	proceed()

	require.Contains(t, cutover.requireExit(1).stderr.String(), "The cutover was undone")
	require.NotZero(t, writer.exit())
	require.Error(t, idle.Ping(t.Context()))
	require.NoError(t, bystander.Ping(t.Context()))
	p.requireUndone()
}

func TestAbortRefusesOnceAClientHasTurnedToTheTarget(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	cutover, proceed := p.stallCutoverAt(stepIs("complete"))
	cutover.kill()
	proceed()

	client := p.target.Connect()
	require.Contains(t, p.cutover("--abort").requireExit(1).stderr.String(), "have begun since the source was closed")
	require.NoError(t, pg.Script(t.Context(), client, addItems))
	pg.Close(client)
	require.Contains(t, p.cutover("--abort").requireExit(1).stderr.String(), "differs from the source in public.item")
	requireFenced(t, p.source)

	p.cutover().requireExit(0)
	require.EqualValues(t, 20, p.target.Int("SELECT count(*) FROM item"))
}

func TestSwitchCommandLeavesNoChildUnlessItSucceeds(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	// The child holds a session for as long as it lives.
	child := `(sleep 600 | psql -X "dbname=postgres user=postgres application_name=` + p.config.Name +
		`_child host=$PGRATCHET_SWITCH_TARGET_HOST port=$PGRATCHET_SWITCH_TARGET_PORT") >/dev/null 2>&1 & `
	children := "SELECT count(*) FROM pg_stat_activity WHERE application_name = '" + p.config.Name + "_child'"
	start := child + `until psql -XAt '` + p.target.URL + `' -c "` + children + `" | grep -q 1; do :; done; `
	for _, end := range []string{"exit 1", "kill -9 $PPID; sleep 600"} {
		require.NotZero(t, p.cutover("--no-verify", "--on-switch", start+end).exit())
		p.target.Await("SELECT (" + children + ") = 0")
		p.cutover("--abort").requireExit(0)
	}

	cutover := p.cutover("--no-verify", "--on-switch", "sleep 600 >/dev/null 2>&1 & echo child $! >&2").requireExit(0)
	_, rest, _ := strings.Cut(cutover.stderr.String(), "child ")
	pid, err := strconv.Atoi(strings.Fields(rest)[0])
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL), "it was to live on")
}

func TestAbortDoesWithoutAPgBouncerThatIsGone(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	pool := newPool(p)
	require.Equal(t, -1, p.cutover("--pgbouncer", pool.console(), "--on-switch", "kill -9 $PPID").exit())
	require.NoError(t, pool.Close())

	require.Contains(t, p.cutover("--abort", "--pgbouncer", pool.console()).requireExit(1).stderr.String(), "unless it is gone for good")
	require.Contains(t, p.cutover("--abort").requireExit(0).stderr.String(), "is taken to be gone")
	p.requireUndone()
}
