package tests

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/subscriber"
)

func TestKilledInEveryPhaseUnderPgbench(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	runClient(t, p.source, "pgbench", "--initialize", "--quiet")
	p.source.Exec("ALTER TABLE pgbench_history ADD id bigserial PRIMARY KEY")
	stopTraffic := startTraffic(t, p.source, "--client=2", "--rate=200")

	// In set-up: the tables and the publication exist, and the slot is half made.
	releaseSlot := hold(t, p.source, "SELECT pg_current_xact_id()")
	run := p.run()
	awaitBlockedSlot(t, p.source)
	run.kill()
	require.EqualValues(t, "setup", p.status().Phase)
	releaseSlot()
	stopWatching := watchHistory(t, p.target.Connect())

	// In the copy: one table streams, one has only a spool, and the largest is wherever it has got to.
	releaseCopy := hold(t, p.target, "LOCK pgbench_history IN SHARE MODE")
	run = p.run()
	p.awaitReady("pgbench_branches")
	awaitLockWaiter(t, p.target, "pgbench_history")
	p.awaitApplied()
	run.kill()
	require.EqualValues(t, "copying", p.status().Phase)
	releaseCopy()

	for range 4 {
		run = p.run()
		p.awaitStatus("streaming", func(s *subscriber.StatusReport) bool { return s.Phase == "streaming" })
		p.target.Await("SELECT max(id) > $1 FROM pgbench_history", p.source.Int("SELECT max(id) + 20 FROM pgbench_history"))
		require.True(t, run.alive())
		run.kill()
	}

	p.run()
	stopTraffic()
	p.requireEqual()
	stopWatching()
}

// watchHistory polls the target until the returned function is called. That fails
// the test if the sequence ever went back, or a row was visible before the sequence had its id.
func watchHistory(t *testing.T, target *pgx.Conn) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var (
		watcher errgroup.Group
		moves   int
	)
	watcher.Go(func() error {
		for previous := int64(0); ctx.Err() == nil; {
			// The rows are as of the statement's start, and the sequence is read after that.
			var id, drawn int64
			err := target.QueryRow(context.Background(), `SELECT (SELECT coalesce(max(id), 0) FROM pgbench_history),
				last_value - (NOT is_called)::int FROM pgbench_history_id_seq, pg_sleep(0.001)`).Scan(&id, &drawn)
			switch {
			case err != nil:
				return err
			case drawn < previous:
				return fmt.Errorf("the sequence went back from %d to %d", previous, drawn)
			case id > drawn:
				return fmt.Errorf("row %d was visible with the sequence at %d", id, drawn)
			case drawn > previous:
				previous, moves = drawn, moves+1
			}
		}
		return nil
	})
	t.Cleanup(func() { _ = watcher.Wait() })
	return func() {
		t.Helper()
		cancel()
		require.NoError(t, watcher.Wait())
		require.Greater(t, moves, 1, "the watcher must have seen the sequence move")
	}
}
