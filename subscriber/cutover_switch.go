package subscriber

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/pgratchet/pgratchet/internal/cutover"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/stream"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	// pauseGrace is how long writers are made to wait, with nothing moving, before they are refused instead.
	pauseGrace = 2 * time.Second
	drainPoll  = 3 * time.Millisecond
	// quietPeriod is how long a source without a fence is watched for a writer that was not stopped.
	quietPeriod = 500 * time.Millisecond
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
	done := s.observer.WaitIfSlow("VACUUM or DDL on the source's tables")
	pause, err := cutover.PreparePause(ctx, locker, s.tables())
	if done(); err != nil {
		return started, fmt.Errorf("wait for VACUUM and DDL on the source's tables: %w", err)
	}
	started = time.Now()
	if pause != nil {
		if err := s.drainPaused(ctx, pause); err != nil {
			return started, err
		}
	}
	if s.takeOver == nil {
		s.observer.Log.Warn("the source refuses writes before the target is complete; do not write to the target until the cutover has finished")
	}
	return started, cutover.Raise(ctx, s.sourceConn, s.observer)
}

// drainPaused tries to complete the target while the source's writers merely wait.
func (s *switchover) drainPaused(ctx context.Context, pause *cutover.Pause) error {
	grace := min(pauseGrace, s.options.Timeout/4)
	told := s.observer.Waiter()
	defer told.Set("")
	told.Set("open transactions that write on the source")
	if paused, err := pause.Begin(ctx, time.Now().Add(grace)); !paused {
		return err
	}
	// The grace is watched between queries, since a context that ends in one breaks its connection.
	w, position, moved := s.newWaiter(drainPoll), LSN(0), time.Now()
	err := pg.Poll(ctx, drainPoll, func() (bool, error) {
		if err := w.look(ctx, s.sourceConn, s.targetConn); err != nil || w.sub == nil {
			return true, err
		}
		if reached := min(w.sub.Position, w.mark); reached != position {
			position, moved = reached, time.Now()
		}
		told.Set(w.reason)
		return w.reason == "" || time.Since(moved) > grace, nil
	})
	if err != nil && ctx.Err() != nil {
		return w.gaveUp(ctx)
	} else if err != nil || w.reason != "" {
		return err
	}
	return s.openTarget(ctx, w)
}

// openTarget readies a target that holds the stream up to the mark for its first write, and begins
// the transaction that takes over. Its locks make a writer wait for what is yet to be carried.
func (s *switchover) openTarget(ctx context.Context, w *waiter) (err error) {
	s.report.LSN = w.mark
	// An earlier drain stands as long as no row has come this way since: the target may have been written after it.
	if !origin.Holds(s.sub.Cutover.DrainedAt, w.sub.LastChange) {
		if err := s.recordDrain(ctx, w.mark); err != nil {
			return err
		}
	}
	if s.sub.TargetFence != nil {
		// This is the way back: the target was fenced when it was the source.
		if err := cutover.Lift(ctx, s.targetConn, s.sub.TargetFence); err != nil {
			return err
		}
	}
	if err := pg.Script(ctx, s.targetConn, pg.AsReplica); err != nil {
		return err
	}
	if s.takeOver, err = s.targetConn.Begin(ctx); err != nil {
		return err
	}
	defer s.observer.WaitIfSlow("a lock on the target's unlogged tables")()
	return s.cargo.Reserve(ctx, s.sourceConn, s.targetConn)
}

// recordDrain makes the last writes to replicated tables. The way back starts after them, or they would loop.
func (s *switchover) recordDrain(ctx context.Context, mark LSN) (err error) {
	if err := s.replaceInsertsOnly(ctx, s.objects, s.sub.Publications); err != nil {
		return err
	}
	progress := s.sub.Cutover
	if progress.Reverse {
		if progress.ReverseFrom, err = stream.Mark(ctx, s.targetConn); err != nil {
			return err
		}
	}
	progress.DrainedAt = mark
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
	before, err := cutover.SequenceValues(ctx, s.sourceConn, oidsOf(s.objects, origin.Sequence))
	if err != nil {
		return err
	}
	if s.takeOver == nil {
		w, err := s.drain(ctx)
		if err != nil {
			return err
		}
		if err := s.openTarget(ctx, w); err != nil {
			return err
		}
	}
	done := s.observer.WaitIfSlow("unlogged tables and large objects are being carried over")
	carried, err := s.cargo.Carry(ctx, s.sourceConn, s.targetConn)
	if done(); err != nil {
		return err
	}
	s.report.Carried = append(s.report.Carried, carried...)
	if err := s.requireNothingAfter(ctx, before); err != nil {
		return err
	}
	if err := s.store.SetPhase(ctx, s.takeOver, origin.PhaseCutOver); err != nil {
		return err
	}
	if err := s.takeOver.Commit(ctx); err != nil {
		return err
	}
	s.sub.Phase = origin.PhaseCutOver
	return nil
}

// requireNothingAfter looks for open writers before it drains again, so that one which commits in between is seen.
func (s *switchover) requireNothingAfter(ctx context.Context, before map[string]int64) error {
	late := func(cause string) error {
		return &Problem{
			Object: "the source", Cause: cause,
			Fix: "stop that writer, which overrides default_transaction_read_only or, with --fence none, is still running; then cut over again",
		}
	}
	if s.sub.Cutover.Fence == nil {
		if err := pg.Pause(ctx, quietPeriod); err != nil {
			return err
		}
	}
	if writers, err := cutover.OpenWriters(ctx, s.sourceConn, s.tables()); err != nil {
		return err
	} else if len(writers) > 0 {
		return late("is still being written after the marker, by " + strings.Join(writers, ", "))
	}
	w, err := s.drain(ctx)
	if err != nil {
		return err
	}
	if !origin.Holds(s.report.LSN, w.sub.LastChange) {
		return late(fmt.Sprintf("was written at %s, after the marker at %s", w.sub.LastChange, s.report.LSN))
	}
	after, err := cutover.SequenceValues(ctx, s.sourceConn, oidsOf(s.objects, origin.Sequence))
	if err != nil {
		return err
	}
	for name, value := range after {
		if earlier, called := before[name]; !called || earlier != value {
			return late("had its sequence " + name + " moved after the marker")
		}
	}
	return blocked(w.sub.Unreplicated)
}

// tables returns the source's tables that are replicated or carried.
func (s *switchover) tables() []uint32 {
	tables := oidsOf(s.objects, origin.Table)
	for _, table := range s.cargo.Unlogged {
		tables = append(tables, table.OID)
	}
	return tables
}

func oidsOf(objects []origin.Object, kind origin.Kind) (oids []uint32) {
	for _, object := range origin.OfKind(objects, kind) {
		oids = append(oids, object.OID)
	}
	return oids
}
