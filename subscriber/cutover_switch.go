package subscriber

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/cutover"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/stream"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	// pauseGrace is how long writers are made to wait for the target before they are refused instead.
	pauseGrace = 2 * time.Second
	drainPoll  = 3 * time.Millisecond
)

// switchWrites is the part of a cutover during which nobody can write.
func (s *switchover) switchWrites(outer context.Context) error {
	ctx, cancel := context.WithTimeout(outer, s.options.Timeout)
	defer cancel()
	started, err := s.stopWrites(ctx)
	if err == nil {
		err = s.handOver(ctx)
	}
	if err != nil && outer.Err() == nil && ctx.Err() != nil {
		return fmt.Errorf("the cutover took longer than --timeout %s: %w", s.options.Timeout, err)
	}
	s.report.PausedSeconds = time.Since(started).Seconds()
	return err
}

// stopWrites returns when it began to.
func (s *switchover) stopWrites(ctx context.Context) (started time.Time, err error) {
	if s.sub.Cutover.Fence == nil {
		return time.Now(), nil
	}
	locker, err := s.source.Connect(ctx)
	if err != nil {
		return started, err
	}
	defer pg.Close(locker)
	tables := oidsOf(s.objects, origin.Table)
	for _, table := range s.cargo.Unlogged {
		tables = append(tables, table.OID)
	}
	done := s.observer.WaitIfSlow("VACUUM or DDL on the source's tables")
	pause, err := cutover.PreparePause(ctx, locker, tables)
	if done(); err != nil {
		return started, fmt.Errorf("wait for VACUUM and DDL on the source's tables: %w", err)
	}
	started = time.Now()
	if pause != nil {
		if err := s.drainPaused(ctx, pause, started.Add(min(pauseGrace, s.options.Timeout/4))); err != nil {
			return started, err
		}
	}
	if s.report.LSN == 0 {
		s.observer.Log.Warn("the source refuses writes before the target is complete; do not write to the target until the cutover has finished")
	}
	return started, cutover.Raise(ctx, s.sourceConn, s.observer)
}

// drainPaused tries to complete the target while the source's writers merely wait.
func (s *switchover) drainPaused(ctx context.Context, pause *cutover.Pause, deadline time.Time) error {
	if paused, err := pause.Begin(ctx, deadline); !paused {
		return err
	}
	// The deadline is watched between queries, since a context that ends in one breaks its connection.
	w := s.newWaiter(drainPoll)
	if err := pg.Poll(ctx, drainPoll, func() (bool, error) {
		err := w.look(ctx, s.sourceConn, s.targetConn)
		return w.reason == "" || time.Now().After(deadline), err
	}); err != nil || w.reason != "" {
		return err
	}
	return s.drained(ctx, w)
}

// drained notes that the target holds all of the source up to the mark, and may be written from now on.
func (s *switchover) drained(ctx context.Context, w *waiter) (err error) {
	s.report.LSN = cmp.Or(s.report.LSN, w.mark)
	progress := s.sub.Cutover
	// An earlier start stands as long as no row has come this way since: the target may have been written after it.
	if !progress.Reverse || origin.Holds(progress.DrainedAt, w.sub.LastChange) {
		return nil
	}
	if progress.ReverseFrom, err = stream.Mark(ctx, s.targetConn); err != nil {
		return err
	}
	progress.DrainedAt = w.mark
	return s.saveProgress(ctx, progress)
}

func (s *switchover) drain(ctx context.Context) (*waiter, error) {
	w := s.newWaiter(drainPoll)
	err := w.wait(ctx, s.sourceConn, s.targetConn)
	if err != nil && ctx.Err() != nil {
		err = w.gaveUp(ctx)
	}
	return w, err
}

// handOver drains to a marker and proves that nothing came after it: no fence is complete.
// Its commit is the moment at which the target takes over.
func (s *switchover) handOver(ctx context.Context) error {
	sequences := oidsOf(s.objects, origin.Sequence)
	before, err := cutover.SequenceValues(ctx, s.sourceConn, sequences)
	if err != nil {
		return err
	}
	w, err := s.drain(ctx)
	if err != nil {
		return err
	}
	if err := s.drained(ctx, w); err != nil {
		return err
	}
	if err := pg.Script(ctx, s.targetConn, pg.AsReplica); err != nil {
		return err
	}
	if err := pgx.BeginFunc(ctx, s.targetConn, func(tx pgx.Tx) error {
		carried, err := s.cargo.Carry(ctx, s.sourceConn, s.targetConn)
		if err != nil {
			return err
		}
		s.report.Carried = append(s.report.Carried, carried...)
		if err := s.requireNothingAfter(ctx, sequences, before); err != nil {
			return err
		}
		if s.sub.TargetFence != nil {
			// This is the way back: the target was fenced when it was the source.
			if err := cutover.Lift(ctx, s.targetConn, s.sub.TargetFence); err != nil {
				return err
			}
		}
		return s.store.SetPhase(ctx, tx, origin.PhaseCutOver)
	}); err != nil {
		return err
	}
	s.sub.Phase = origin.PhaseCutOver
	return nil
}

func (s *switchover) requireNothingAfter(ctx context.Context, sequences []uint32, before map[string]int64) error {
	w, err := s.drain(ctx)
	if err != nil {
		return err
	}
	after, err := cutover.SequenceValues(ctx, s.sourceConn, sequences)
	if err != nil {
		return err
	}
	late := &Problem{
		Object: "the source", Fix: "stop that writer, which overrides default_transaction_read_only or, with --fence none, is still running; then cut over again",
	}
	if !origin.Holds(s.report.LSN, w.sub.LastChange) {
		late.Cause = fmt.Sprintf("was written at %s, after the marker at %s", w.sub.LastChange, s.report.LSN)
		return late
	}
	for name, value := range after {
		if earlier, called := before[name]; !called || earlier != value {
			late.Cause = "had its sequence " + name + " moved after the marker"
			return late
		}
	}
	return blocked(w.sub.Unreplicated)
}

func oidsOf(objects []origin.Object, kind origin.Kind) (oids []uint32) {
	for _, object := range origin.OfKind(objects, kind) {
		oids = append(oids, object.OID)
	}
	return oids
}
