package tests

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestIdleDatabaseLetsTheSlotAdvance(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems)
	p.replicate()
	busy := pgtest.NewDatabase(t, p.source.Server)
	busy.Exec(createItems + addItems)
	p.awaitAcknowledged()
}

func TestRunOutlivesRestartsOfEitherServer(t *testing.T) {
	t.Parallel()
	source, target := pgtest.Private(t, pgtest.Source(t), pgserver.Options{}), pgtest.Private(t, pgtest.Target(t), pgserver.Options{})
	for name, shutDown := range map[string]func(*pgserver.Server, context.Context) error{
		"clean": (*pgserver.Server).Stop, "crash": (*pgserver.Server).Crash,
	} {
		t.Run(name, func(t *testing.T) {
			// A run that held up the source's shutdown would do so for ever.
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
			defer cancel()
			p := newPairOn(t, source, target)
			p.source.Exec(createItems + addItems)
			run := p.replicate()

			p.source.Exec(addItems)
			require.NoError(t, shutDown(source, ctx))
			run.awaitLog("will try again")
			require.NoError(t, source.Resume(ctx))
			p.source.Exec(addItems)
			p.requireEqual()

			require.NoError(t, shutDown(target, ctx))
			p.source.Exec(addItems)
			require.NoError(t, target.Resume(ctx))
			p.source.Exec(addItems)
			p.requireEqual()
			run.stop()
		})
	}
}

// In these tests the obstacle outlasts the run, so a run that waited for it would never exit.

func TestSigtermWhileBlockedOnATargetLock(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(createItems)
	for _, phase := range []string{"copying", "streaming"} {
		release := hold(t, p.target, "LOCK item IN SHARE MODE")
		p.source.Exec(addItems)
		run := p.run("--schema", "none")
		awaitLockWaiter(t, p.target, "item")
		run.stop()
		status := p.status()
		require.EqualValues(t, phase, status.Phase)
		require.Empty(t, status.LastError)
		// A session left in the lock's queue would hold up the target's users behind it.
		p.target.Await("SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
		release()

		run = p.run("--schema", "none")
		p.requireEqual()
		run.stop()
	}
}

func TestSigtermWhileTheSlotWaitsForATransaction(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.source.Exec(createItems)
	commit := hold(t, p.source, addItems)
	run := p.run()
	run.awaitLog("a new snapshot is blocked by")
	run.stop()
	p.source.Await("SELECT count(*) = 0 FROM pg_replication_slots")
	commit()

	p.replicate()
	p.requireEqual()
}
