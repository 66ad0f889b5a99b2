package subscriber

import (
	"context"
	"time"

	"github.com/pgratchet/pgratchet/apply"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
)

const (
	windowInterval = time.Second
	// windowSteps is in how many steps the slot crosses one window: each step reads WAL again.
	windowSteps = 8
)

// prepareWindow creates or drops the second slot that keeps applied WAL. Holding back
// acknowledgements instead would keep the source from shutting down.
func (s *session) prepareWindow(ctx context.Context) error {
	if s.WALWindow == 0 {
		if s.sub.WindowSlot == "" {
			return nil
		}
		s.observer.Log.Warn("dropping the WAL window, since --wal-window is no longer given", "slot", s.sub.WindowSlot)
		if err := slot.Drop(ctx, s.sourceConn, s.sub.WindowSlot); err != nil {
			return err
		}
		return s.store.SetWindowSlot(ctx, s.targetConn, "")
	}
	name := s.Name + "_window"
	window, err := slot.Inspect(ctx, s.sourceConn, name)
	if err != nil {
		return err
	}
	// The name is stored before the slot is made, so this one is someone else's.
	if window != nil && s.sub.WindowSlot == "" {
		return &Problem{
			Object: "slot " + name, Cause: "already exists on the source, and does not belong to this target",
			Fix: "leave --wal-window out; or, if it is left over, run on the source: SELECT pg_drop_replication_slot(" + pg.Literal(name) + ")",
		}
	}
	s.sub.WindowSlot = name
	if err := s.store.SetWindowSlot(ctx, s.targetConn, name); err != nil || (window != nil && window.Invalidated == "") {
		return err
	}
	if err := slot.Drop(ctx, s.sourceConn, name); err != nil {
		return err
	}
	return slot.Copy(ctx, s.sourceConn, s.sub.Slot, name)
}

// keepWindow has the window slot trail the position by at least the window.
func (s *session) keepWindow(ctx context.Context, applier *apply.Worker) error {
	if s.WALWindow == 0 {
		return nil
	}
	source, err := s.source.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(source)
	for advanced := LSN(0); ; {
		trailing := LSN(applier.Position().BytesAfter(LSN(s.WALWindow)))
		if trailing.BytesAfter(advanced) > s.WALWindow/windowSteps {
			if err := slot.Advance(ctx, source, s.sub.WindowSlot, trailing); err != nil {
				return problem.Retry(err) // If the source has given it up, the next session makes another.
			}
			advanced = trailing
		}
		if err := pg.Pause(ctx, windowInterval); err != nil {
			return err
		}
	}
}
