package tests

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// awaitStatus waits until the subscription exists and its status meets the condition.
func (p *pair) awaitStatus(what string, condition func(*subscriber.StatusReport) bool) (report *subscriber.StatusReport) {
	p.t.Helper()
	pgtest.Eventually(p.t, what, func() bool {
		var err error
		report, err = subscriber.Status(context.Background(), subscriber.Config{Target: p.config.Target, Name: p.config.Name})
		if !errors.Is(err, subscriber.ErrNotFound) {
			require.NoError(p.t, err)
		}
		return err == nil && condition(report)
	})
	return report
}

// flushedLSN returns a position at or after every commit so far.
func flushedLSN(t testing.TB, database *pgtest.Database) subscriber.LSN {
	t.Helper()
	position, err := subscriber.ParseLSN(database.Text("SELECT pg_current_wal_flush_lsn()"))
	require.NoError(t, err)
	return position
}

// awaitApplied waits until apply has passed every commit so far, whether or not all objects are ready.
func (p *pair) awaitApplied() {
	p.t.Helper()
	position := flushedLSN(p.t, p.source)
	p.awaitStatus("apply to reach "+position.String(), func(s *subscriber.StatusReport) bool { return s.AppliedLSN >= position })
}

// awaitReady waits until a table or sequence is ready, and returns its status.
func (p *pair) awaitReady(name string) subscriber.ObjectStatus {
	p.t.Helper()
	return object(p.awaitStatus(name+" to be ready", func(s *subscriber.StatusReport) bool { return object(s, name).State == "ready" }), name)
}

func (p *pair) awaitHealth(health subscriber.Health) {
	p.t.Helper()
	p.awaitStatus(string(health), func(s *subscriber.StatusReport) bool { return s.Health == health })
}

// awaitAcknowledged waits until the slot has passed all that the source's server has written so far.
func (p *pair) awaitAcknowledged() {
	p.t.Helper()
	p.source.Await("SELECT confirmed_flush_lsn >= $2::text::pg_lsn FROM pg_replication_slots WHERE slot_name = $1",
		p.config.Name, flushedLSN(p.t, p.source).String())
}

// stopAndRelease stops a run, and waits until the source has noticed.
func (p *pair) stopAndRelease(run *process) {
	p.t.Helper()
	run.stop()
	p.source.Await("SELECT NOT bool_or(active) FROM pg_replication_slots WHERE database = current_database()")
}
