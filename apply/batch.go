package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// applyUpToMisfit leaves the target right before the transaction that does not fit, if one does not.
func (w *Worker) applyUpToMisfit(ctx context.Context, batch change.Batch, patient bool) error {
	var cuts longChains
	err := w.config.Observer.Span(ctx, "apply", func(ctx context.Context) error {
		err := w.apply(ctx, batch, patient)
		if errors.As(err, &cuts) {
			return nil
		}
		return err
	}, attribute.Int("changes", len(batch.Changes)), attribute.Stringer("lsn", batch.End))
	if cuts != nil {
		return w.applyInParts(ctx, batch, cuts, patient)
	}
	blamed, ok := errors.AsType[*misfit](err)
	if !ok {
		return err
	}
	before, _ := splitAt(batch, blamed.commit)
	if len(before.Changes) == 0 {
		return err
	}
	return cmp.Or(w.applyUpToMisfit(ctx, before, patient), err)
}

func (w *Worker) applyInParts(ctx context.Context, batch change.Batch, cuts longChains, patient bool) error {
	w.config.Observer.Log.Debug("committing a batch in parts", "parts", len(cuts)+1)
	for _, cut := range cuts {
		var part change.Batch
		part, batch = splitAt(batch, cut)
		if err := w.applyUpToMisfit(ctx, part, patient); err != nil {
			return err
		}
	}
	return w.applyUpToMisfit(ctx, batch, patient)
}

// splitAt divides a batch into the transactions that commit before the position, and the rest.
func splitAt(batch change.Batch, position pg.LSN) (before, rest change.Batch) {
	count := slices.IndexFunc(batch.Changes, func(c change.Change) bool { return !origin.Holds(position, c.Commit) })
	if count < 0 {
		count = len(batch.Changes)
	}
	before, rest = change.Batch{Changes: batch.Changes[:count], End: position}, batch
	rest.Changes = batch.Changes[count:]
	return before, rest
}

// apply commits one batch. The order is the promise: rows before sequences would let the target
// hand out an id that is taken, and acknowledging before the commit would lose rows in a crash.
func (w *Worker) apply(ctx context.Context, batch change.Batch, patient bool) error {
	clear(w.aside)
	routed := w.route(batch.Changes)
	if err := w.advanceSequences(ctx, batch, routed); err != nil {
		return err
	}
	var setAside []origin.Object
	err := w.writer.transaction(ctx, func() (err error) {
		if batch, err = w.writeWithPosition(ctx, batch, routed, patient); err != nil {
			return err
		}
		setAside, err = w.storeAside(ctx)
		return err
	})
	if err != nil {
		return err
	}
	from := w.Position()
	w.config.Registry.Moved(batch.End, setAside)
	w.config.Stream.Acknowledge(batch.End)
	if batch.Barrier {
		w.config.Sequences.Poke()
		w.config.Schema.Poke()
	}
	return w.report(ctx, from, batch)
}

func (w *Worker) advanceSequences(ctx context.Context, batch change.Batch, routed routes) error {
	switch {
	case batch.End == 0:
		// The pieces to come may write any table, and by then our own locks could block a sequence.
		return w.config.Sequences.Cover(ctx, batch.Changes[0].Commit, nil)
	case len(routed.written) > 0:
		return w.config.Sequences.Cover(ctx, routed.written[len(routed.written)-1].Commit, routed.tables)
	}
	return nil
}

// writeWithPosition writes a batch and, if it is a piece, all that follow up to its commit.
// It returns the last.
func (w *Worker) writeWithPosition(ctx context.Context, batch change.Batch, routed routes, patient bool) (change.Batch, error) {
	position := w.Position()
	for {
		// The position goes first, so that a second writer stops here and not at a row it takes for a conflict.
		sql, arguments := w.config.Store.Position().Move(position, max(position, batch.End), batch.CommitTime, routed.last)
		err := w.writer.queue(ctx, sql, arguments, nil, expectation{rows: 1, otherwise: origin.ErrOvertaken})
		if err != nil {
			return batch, err
		}
		if patient {
			err = w.write(ctx, routed)
		} else {
			err = w.writeOrSetAside(ctx, batch.Changes, routed)
		}
		if err != nil || batch.End != 0 {
			return batch, err
		}
		if batch, err = w.config.Stream.Take(ctx); err != nil {
			return batch, err
		}
		// The earlier pieces are gone, so the transaction can no longer be tried again.
		routed, patient = w.route(batch.Changes), false
	}
}

func (w *Worker) write(ctx context.Context, routed routes) error {
	defer w.config.Observer.WaitIfSlow("the target is writing a batch")()
	w.writer.tally.spooled += len(routed.spooled)
	w.writer.tally.discarded += routed.discarded
	if err := w.keepMessages(ctx, routed.messages); err != nil {
		return err
	}
	if len(routed.spooled) > 0 {
		if err := w.writer.flush(); err != nil {
			return err
		}
		if err := w.config.Store.Spool().Append(ctx, w.writer.conn, routed.spooled); err != nil {
			return err
		}
	}
	return w.writer.write(ctx, routed.written)
}
