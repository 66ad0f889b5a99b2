package tests

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

// onTarget is a switch command that runs SQL on the target.
func onTarget(sql string) string {
	return `psql -Xq -U postgres -h "$PGRATCHET_SWITCH_TARGET_HOST" -p "$PGRATCHET_SWITCH_TARGET_PORT" -d "$PGRATCHET_SWITCH_TARGET_DATABASE" -c '` + sql + "'"
}

func TestSwitchThatFailsIsUndoneUnnoticed(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(ledgerSchema)
	p.replicate()
	pool := newPool(p)
	app := startPooledApplication(t, pool)
	through := func(more ...string) *process {
		return p.cutover(append([]string{"--no-verify", "--pgbouncer", pool.console()}, more...)...)
	}
	undone := func(cutover *process, cause string) {
		t.Helper()
		require.Contains(t, cutover.requireExit(1).stderr.String(), cause)
		require.Contains(t, cutover.stderr.String(), "The cutover was undone")
		p.requireNoTraceOfCutover()
		require.Equal(t, p.source.Name, pool.database())
		app.requireSwitches(0)
	}
	undone(through(), "still leads to the source")
	undone(through("--on-switch", "echo no luck; exit 1"), "no luck")
	undone(through("--on-switch", "sleep 600", "--timeout", "5s"), "longer than --timeout")
	interrupted := through("--on-switch", "echo waiting for ever; sleep 600")
	interrupted.awaitLog("waiting for ever")
	require.NoError(t, interrupted.command.Process.Signal(os.Interrupt))
	undone(interrupted, "the switch")

	// The file may also be changed beforehand.
	require.NoError(t, pool.Point(entryFor(p.target)))
	through().requireExit(0)
	app.requireSwitches(0)
	app.requireAllIn(p.target)
}

func TestSwitchIsNotUndoneOnceAClientHasWritten(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	failure := p.cutover("--on-switch", onTarget(addItems)+"; false").requireExit(1).stderr.String()
	require.Contains(t, failure, "the target has taken over")
	requireFenced(t, p.source)
	require.Contains(t, p.cutover("--abort").requireExit(1).stderr.String(), "has been cut over")
	p.cutover().requireExit(0)
	require.EqualValues(t, 20, p.target.Int("SELECT count(*) FROM item"))
}

func TestSwitchRefusesAPgBouncerOfAnotherDatabase(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	elsewhere := newPool(p.swapped())
	require.Contains(t, p.cutover("--pgbouncer", elsewhere.console()).requireExit(3).stderr.String(), "has no pool that leads to")
	p.requireUndone()
}

func TestSwitchThroughTheLibraryAndTwoPgBouncers(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	pools := []*pool{newPool(p), newPool(p)}
	refusal := errors.New("not today")
	clients := &subscriber.Clients{
		PgBouncers: []string{pools[0].console(), pools[1].console()},
		OnSwitch:   func(context.Context, subscriber.Switch) error { return refusal },
	}
	config := p.config
	config.PGBin = p.target.Server.Install().BinDir
	options := subscriber.CutoverOptions{MaxLag: 1 << 40, Clients: clients}
	_, err := subscriber.Cutover(t.Context(), config, options)
	require.ErrorIs(t, err, refusal)
	p.requireUndone()

	var told subscriber.Switch
	clients.OnSwitch = func(_ context.Context, facts subscriber.Switch) error {
		told = facts
		return errors.Join(pools[0].Point(entryFor(p.target)), pools[1].Point(entryFor(p.target)))
	}
	report, err := subscriber.Cutover(t.Context(), config, options)
	require.NoError(t, err)
	require.Equal(t, report.LSN, told.LSN)
	require.Equal(t, subscriber.Address{Host: "127.0.0.1", Port: uint16(p.target.Server.Port()), Database: p.target.Name}, told.Target)
	for _, pool := range pools {
		require.Equal(t, p.target.Name, pool.database())
	}
}

func TestSwitchKeepsTrackOfAWildcardsIdlePool(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	pool := newPoolWith(p, p.source.Server.PoolEntry("*", p.source.Name))
	require.Equal(t, p.source.Name, pool.database())
	// Paused and with no client, it is soon left out of the list.
	untilHidden := "while psql -XAt -c 'SHOW DATABASES' '" + pool.console() + "' | grep -q ^" + poolName + "; do :; done"
	flags := []string{"--no-verify", "--pgbouncer", pool.console(), "--on-switch", untilHidden}
	require.Contains(t, p.cutover(flags...).requireExit(1).stderr.String(), "still leads to the source")
	require.Equal(t, p.source.Name, pool.database())

	require.NoError(t, pool.Point(p.target.Server.PoolEntry("*", p.target.Name)))
	p.cutover(flags...).requireExit(0)
	require.Equal(t, p.target.Name, pool.database())
}

func TestSwitchToAnotherDatabaseOfTheTargetsServerIsUndone(t *testing.T) {
	t.Parallel()
	p := streamingItems(newPair(t))
	pool := newPool(p)
	require.NoError(t, pool.Point(p.target.Server.PoolEntry(poolName, "mistyped")))
	require.Contains(t, p.cutover("--pgbouncer", pool.console()).requireExit(1).stderr.String(), "which is not the target's database")
	p.requireUndone()
}
