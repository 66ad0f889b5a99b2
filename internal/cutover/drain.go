package cutover

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/fence"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	// pauseGrace is how long writers are made to wait, with nothing moving, before they are refused instead.
	pauseGrace = 2 * time.Second
	drainPoll  = 3 * time.Millisecond
)

func (s *switchover) grace() time.Duration { return min(pauseGrace, s.options.Timeout/4) }

func (s *switchover) pauseWriters(ctx context.Context) error {
	if err := s.drainUnderPause(ctx); err != nil {
		return err
	}
	return s.noteBystanders(ctx)
}

// drainUnderPause tries to complete the target while the source's writers merely wait.
func (s *switchover) drainUnderPause(ctx context.Context) error {
	paused, err := s.hold.pause.begin(ctx, s.grace())
	if err != nil {
		return err
	}
	if !paused {
		return s.requireSameSchema(ctx)
	}
	var beside errgroup.Group
	w := control.NewWaiter(s.Link, drainPoll)
	beside.Go(func() error { return s.requireSameSchema(ctx) })
	err = s.drainWhileItMoves(ctx, w)
	if changed := beside.Wait(); err != nil || changed != nil || w.Reason != "" {
		return cmp.Or(err, changed)
	}
	return s.openTarget(ctx, w)
}

func (s *switchover) drainWhileItMoves(ctx context.Context, w *control.Waiter) error {
	position, moved := pg.LSN(0), time.Now()
	return s.drainUntil(ctx, w, func() (bool, error) {
		if reached := min(w.Sub.Position, w.Mark); reached != position {
			position, moved = reached, time.Now()
		}
		return time.Since(moved) > s.grace(), nil
	})
}

func never() (bool, error) { return false, nil }

// drainUntil waits for a new marker, or until stop says so. That is asked between queries, since a context that ends in one breaks its connection.
func (s *switchover) drainUntil(ctx context.Context, w *control.Waiter, stop func() (bool, error)) error {
	told := s.Observer.Waiter()
	defer told.Set("")
	err := await.Poll(ctx, drainPoll, func() (bool, error) {
		if err := w.Look(ctx, s.sourceConn, s.targetConn); err != nil || w.Reason == "" {
			return true, err
		}
		if w.Sub == nil {
			return true, errors.New(w.Reason)
		}
		told.Set(w.Reason)
		return stop()
	})
	if err != nil && ctx.Err() != nil {
		return w.GaveUp(ctx)
	}
	return err
}

// openTarget readies a target that holds the stream up to the mark for its first write, and has that write wait for what is yet to be carried.
func (s *switchover) openTarget(ctx context.Context, w *control.Waiter) (err error) {
	s.report.LSN = w.Mark
	// An earlier drain stands as long as no row has come this way since: the target may have been written after it.
	if !origin.Holds(s.progress.DrainedAt, w.Sub.LastChange) {
		if err := s.recordDrain(ctx, w.Mark); err != nil {
			return err
		}
	}
	if s.hold.carrying, err = s.hold.carrier.Begin(ctx); err != nil {
		return err
	}
	if !s.isComplete() {
		if err := s.cargo.Reserve(ctx, s.hold.carrying); err != nil {
			return err
		}
	}
	if s.hold.gate != nil && !s.hold.resumed {
		s.hold.gate.late = s.progress.Fence != nil && s.hasBegun(stepFence)
		if err := s.hold.gate.shut(ctx, namesOf(origin.OfKind(s.objects, origin.Table)), len(s.progress.Slots) > 0); err != nil {
			return err
		}
	}
	if s.sub.TargetFence == nil {
		return nil
	}
	// This is the way back: the target was fenced when it was the source.
	return fence.Lift(ctx, s.targetConn, s.sub.TargetFence)
}

// recordDrain makes the last writes to replicated tables. The way back and other consumers start after them.
func (s *switchover) recordDrain(ctx context.Context, mark pg.LSN) (err error) {
	if err := s.verifier.ReplaceInsertsOnly(ctx, s.objects, s.sub.Definition); err != nil {
		return err
	}
	if s.progress.Reverse {
		if s.progress.ReverseFrom, err = slot.SendMarker(ctx, s.targetConn); err != nil {
			return err
		}
	}
	if s.progress.SlotsFrom, err = s.slotsPosition(ctx); err != nil {
		return err
	}
	s.progress.DrainedAt = mark
	return s.store(ctx, s.targetConn, stepPause)
}

// pausedTables returns the source's tables that are replicated or unlogged.
func (s *switchover) pausedTables() []uint32 {
	tables := origin.OIDs(origin.OfKind(s.objects, origin.Table))
	for _, table := range s.inventory.Unlogged {
		tables = append(tables, table.OID)
	}
	return tables
}

func namesOf(objects []origin.Object) []pg.Name {
	names := make([]pg.Name, len(objects))
	for i, object := range objects {
		names[i] = object.Name
	}
	return names
}
