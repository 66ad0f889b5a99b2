package apply

import (
	"context"
	"slices"
	"time"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// Listener hears of what has been committed on the target. The worker waits for it.
type Listener interface {
	// Applied follows every move of the position, with the number of changes that came with it.
	Applied(end pg.LSN, commitTime time.Time, changes int)
	Ready(table origin.Object)
	Message(message origin.Message)
}

// tally is what the open transaction holds. It is counted only once that commits.
type tally struct{ written, spooled, discarded, skipped, conflicts, messages int }

func (t tally) count(observer *telemetry.Observer) {
	observer.Count(telemetry.AppliedChanges, t.written-t.skipped)
	observer.Count(telemetry.SpooledChanges, t.spooled)
	observer.Count(telemetry.DiscardedChanges, t.discarded)
	observer.Count(telemetry.SkippedChanges, t.skipped)
	observer.Count(telemetry.Conflicts, t.conflicts)
}

// report tells of the batch that has just been committed.
func (w *Worker) report(ctx context.Context, from pg.LSN, batch change.Batch) error {
	held := w.writer.tally
	changes := held.written - held.skipped + held.spooled
	w.config.Observer.Count(telemetry.AppliedWAL, int(batch.End.BytesAfter(from)))
	w.config.Observer.Count(telemetry.Batches, min(changes, 1))
	if held.messages > 0 {
		if err := w.deliverMessages(ctx); err != nil {
			return err
		}
	}
	w.config.Listener.Applied(batch.End, batch.CommitTime, changes)
	return nil
}

// keepMessages writes messages to the target with their transaction. So a crash loses none, and
// a transaction may hold more of them than fit in memory.
func (w *Worker) keepMessages(ctx context.Context, changes []change.Change) error {
	var messages []origin.Message
	for _, c := range changes {
		if !slices.Contains(w.config.Skip, c.Commit) {
			messages = append(messages, origin.Message{Commit: c.Commit, Prefix: c.Old, Content: c.New})
		}
	}
	if len(messages) == 0 {
		return nil
	}
	if err := w.writer.flush(); err != nil {
		return err
	}
	w.writer.tally.messages += len(messages)
	return w.config.Store.Messages().Keep(ctx, w.writer.conn, messages)
}

// deliverMessages forgets a message only after the listener has had it.
func (w *Worker) deliverMessages(ctx context.Context) error {
	for {
		page, err := w.config.Store.Messages().Oldest(ctx, w.writer.conn)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, message := range page {
			w.config.Listener.Message(message)
		}
		if err := w.config.Store.Messages().Forget(ctx, w.writer.conn, page[len(page)-1].ID); err != nil {
			return err
		}
	}
}
