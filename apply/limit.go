package apply

import (
	"context"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// Hold stops the worker exactly at a position or, if that is zero or behind it, after the batch in hand.
func (w *Worker) Hold(ctx context.Context, at pg.LSN) error {
	w.config.Stream.Hurry(at)
	return w.moveLimit(ctx, func() pg.LSN { return max(at, w.Position()) })
}

// Release ends a hold.
func (w *Worker) Release(ctx context.Context) error {
	return w.moveLimit(ctx, func() pg.LSN { return 0 })
}

func (w *Worker) moveLimit(ctx context.Context, to func() pg.LSN) error {
	return w.config.Registry.Turn(ctx, func() error {
		close(w.limitMoved)
		w.limit, w.limitMoved = to(), make(chan struct{})
		return nil
	})
}

// held is the error of a batch that a hold keeps from being applied whole. It is closed when the hold changes.
type held chan struct{}

func (held) Error() string { return "apply is held for a comparison" }

// applyWithinLimit applies as much of a batch as a hold allows. The caller has the turn.
func (w *Worker) applyWithinLimit(ctx context.Context, batch change.Batch, patient bool) error {
	if w.limit == 0 || endsBy(batch, w.limit) {
		return w.applyUpToMisfit(ctx, batch, patient)
	}
	if w.limit != w.Position() {
		before, _ := splitAt(batch, w.limit)
		if err := w.applyUpToMisfit(ctx, before, patient); err != nil {
			return err
		}
	}
	return held(w.limitMoved)
}

func (w *Worker) awaitRelease(ctx context.Context, hold held) error {
	defer w.config.Observer.WaitIfSlow(hold.Error())()
	select {
	case <-hold:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func endsBy(batch change.Batch, position pg.LSN) bool {
	if batch.End == 0 {
		return origin.Holds(position, batch.Changes[0].Commit)
	}
	return batch.End <= position
}
