package apply

import (
	"context"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// Hold stops the worker exactly at a position or, if that is zero or behind it, after the batch in hand.
func (w *Worker) Hold(ctx context.Context, at pg.LSN) error {
	w.stream.Hurry(at)
	return w.moveLimit(ctx, func() pg.LSN { return max(at, w.Position()) })
}

// Release ends a hold.
func (w *Worker) Release(ctx context.Context) error {
	return w.moveLimit(ctx, func() pg.LSN { return 0 })
}

func (w *Worker) moveLimit(ctx context.Context, to func() pg.LSN) error {
	return w.turn.Do(ctx, func() error {
		close(w.limitMoved)
		w.limit, w.limitMoved = to(), make(chan struct{})
		return nil
	})
}

// applyWithinLimit applies a batch, in parts if a hold falls inside it.
func (w *Worker) applyWithinLimit(ctx context.Context, batch change.Batch) error {
	for {
		var moved chan struct{}
		err := w.turn.Do(ctx, func() error {
			if w.limit == 0 || endsBy(batch, w.limit) {
				return w.applyUpToConflict(ctx, batch)
			}
			if moved = w.limitMoved; w.limit == w.Position() {
				return nil
			}
			var before change.Batch
			before, batch = splitAt(batch, w.limit)
			return w.applyUpToConflict(ctx, before)
		})
		if err != nil || moved == nil {
			return err
		}
		done := w.config.Observer.WaitIfSlow("apply is held for a comparison")
		select {
		case <-moved:
			done()
		case <-ctx.Done():
			done()
			return ctx.Err()
		}
	}
}

func endsBy(batch change.Batch, position pg.LSN) bool {
	if batch.End == 0 {
		return origin.Holds(position, batch.Changes[0].Commit)
	}
	return batch.End <= position
}
