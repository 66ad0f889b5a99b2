package cutover

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	// pauseGrace is how long writers are made to wait, with nothing moving, before they are refused instead.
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
	locker, err := s.Source.Connect(ctx)
	if err != nil {
		return started, err
	}
	defer pg.Close(locker)
	grace := min(pauseGrace, s.options.Timeout/4)
	pause := &writePause{conn: locker, observer: s.Observer, oids: s.tables()}
	paused, err := pause.begin(ctx, grace)
	started = cmp.Or(pause.started, time.Now())
	if err != nil {
		return started, err
	}
	if paused {
		if err := s.drainPaused(ctx, grace); err != nil {
			return started, err
		}
	}
	if s.takeOver == nil {
		s.Observer.Log.Warn("the source refuses writes before the target is complete; do not write to the target until the cutover has finished")
	}
	return started, raiseFence(ctx, s.sourceConn, s.Observer)
}

// drainPaused tries to complete the target while the source's writers merely wait.
func (s *switchover) drainPaused(ctx context.Context, grace time.Duration) error {
	told := s.Observer.Waiter()
	defer told.Set("")
	// The grace is watched between queries, since a context that ends in one breaks its connection.
	w, position, moved := control.NewWaiter(s.Link, drainPoll), pg.LSN(0), time.Now()
	err := await.Poll(ctx, drainPoll, func() (bool, error) {
		if err := w.Look(ctx, s.sourceConn, s.targetConn); err != nil || w.Sub == nil {
			return true, err
		}
		if reached := min(w.Sub.Position, w.Mark); reached != position {
			position, moved = reached, time.Now()
		}
		told.Set(w.Reason)
		return w.Reason == "" || time.Since(moved) > grace, nil
	})
	if err != nil && ctx.Err() != nil {
		return w.GaveUp(ctx)
	} else if err != nil || w.Reason != "" {
		return err
	}
	return s.openTarget(ctx, w)
}

// openTarget readies a target that holds the stream up to the mark for its first write, and begins
// the transaction that takes over. Its locks make a writer wait for what is yet to be carried.
func (s *switchover) openTarget(ctx context.Context, w *control.Waiter) (err error) {
	s.report.LSN = w.Mark
	// An earlier drain stands as long as no row has come this way since: the target may have been written after it.
	if !origin.Holds(s.sub.Cutover.DrainedAt, w.Sub.LastChange) {
		if err := s.recordDrain(ctx, w.Mark); err != nil {
			return err
		}
	}
	if s.sub.TargetFence != nil {
		// This is the way back: the target was fenced when it was the source.
		if err := liftFence(ctx, s.targetConn, s.sub.TargetFence); err != nil {
			return err
		}
	}
	if err := pg.Script(ctx, s.targetConn, pg.AsReplica); err != nil {
		return err
	}
	if s.takeOver, err = s.targetConn.Begin(ctx); err != nil {
		return err
	}
	defer s.Observer.WaitIfSlow("a lock on the target's unlogged tables")()
	return s.cargo.reserve(ctx, s.sourceConn, s.targetConn)
}

// recordDrain makes the last writes to replicated tables. The way back starts after them, or they would loop.
func (s *switchover) recordDrain(ctx context.Context, mark pg.LSN) (err error) {
	if err := s.verifier.ReplaceInsertsOnly(ctx, s.objects, s.sub.Publications); err != nil {
		return err
	}
	progress := s.sub.Cutover
	if progress.Reverse {
		if progress.ReverseFrom, err = slot.SendMarker(ctx, s.targetConn); err != nil {
			return err
		}
	}
	progress.DrainedAt = mark
	return s.saveProgress(ctx, progress)
}

func (s *switchover) drain(ctx context.Context) (*control.Waiter, error) {
	w := control.NewWaiter(s.Link, drainPoll)
	err := w.Wait(ctx, s.sourceConn, s.targetConn)
	if err != nil && ctx.Err() != nil {
		err = w.GaveUp(ctx)
	}
	return w, err
}

// handOver drains to a marker and proves that nothing came after it: no fence is complete.
// Its commit is the moment at which the target takes over.
func (s *switchover) handOver(ctx context.Context) error {
	before, err := sequenceValues(ctx, s.sourceConn, origin.OIDs(origin.OfKind(s.objects, origin.Sequence)))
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
	done := s.Observer.WaitIfSlow("unlogged tables and large objects are being carried over")
	carried, err := s.cargo.carry(ctx, s.sourceConn, s.targetConn)
	done()
	if err != nil {
		return err
	}
	s.report.Carried = append(s.report.Carried, carried...)
	if err := s.requireNothingAfter(ctx, before); err != nil {
		return err
	}
	if err := s.Store.Transition(ctx, s.takeOver, origin.TookOver); err != nil {
		return err
	}
	if err := s.takeOver.Commit(ctx); err != nil {
		return err
	}
	s.sub.Phase = origin.PhaseCutOver
	return nil
}

// tables returns the source's tables that are replicated or carried.
func (s *switchover) tables() []uint32 {
	tables := origin.OIDs(origin.OfKind(s.objects, origin.Table))
	for _, table := range s.cargo.Unlogged {
		tables = append(tables, table.OID)
	}
	return tables
}
