package apply

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// Stream delivers the source's transactions.
type Stream interface {
	Take(ctx context.Context) (change.Batch, error)
	// Hurry asks for a position to be delivered even if no change comes with it.
	Hurry(position pg.LSN)
	Acknowledge(position pg.LSN)
}

// Sequences keeps sequences ahead of the rows.
type Sequences interface {
	// Cover returns once rows that the transaction wrote to the tables may be written. nil means any table.
	Cover(ctx context.Context, commit pg.LSN, tables []uint32) error
	// Poke asks for all of them to be brought up to date soon.
	Poke()
}

// Config is what a Worker needs.
type Config struct {
	Source, Target *pg.Endpoint
	Store          origin.Store
	Position       pg.LSN
	Tables         []origin.Object
	// Skip holds the commit positions of transactions to pass over.
	Skip       []pg.LSN
	SourceWins bool
	// Columns names each streamed column on the target, with "" for one that is no longer there.
	// If it returns nil, the table is synced again.
	Columns func(relation *change.Relation, commit pg.LSN) ([]string, error)
	// Vanished reports whether a partition's rows have left its root unseen. Then too the table is synced again.
	Vanished func(root, partition uint32, commit pg.LSN) (bool, error)
	Observer *telemetry.Observer
	Listener Listener
	// Messages says that the listener wants those that an earlier worker left undelivered.
	Messages bool
}

// Worker is the apply worker.
type Worker struct {
	config    Config
	stream    Stream
	sequences Sequences
	spool     origin.SpoolStore
	names     map[uint32]pg.Name
	position  atomic.Uint64

	// turn is held for each target transaction, and guards what follows.
	turn   await.Lock
	writer *writer
	tables map[uint32]*origin.Object
	// limit is the position not to pass, or zero. limitMoved is closed when it changes.
	limit      pg.LSN
	limitMoved chan struct{}
}

// Open connects to the target. The caller must Close the worker.
func Open(ctx context.Context, config Config, stream Stream, sequences Sequences) (*Worker, error) {
	conn, err := config.Target.Connect(ctx)
	if err != nil {
		return nil, err
	}
	w := &Worker{
		config: config, stream: stream, sequences: sequences, spool: config.Store.Spool(),
		names: map[uint32]pg.Name{}, tables: map[uint32]*origin.Object{}, turn: await.NewLock(),
		limitMoved: make(chan struct{}),
	}
	for _, table := range config.Tables {
		w.tables[table.OID], w.names[table.OID] = &table, table.Name
	}
	w.position.Store(uint64(config.Position))
	w.writer = newWriter(conn, &w.config, w.targetName)
	return w, nil
}

// Close closes the worker's connections.
func (w *Worker) Close() {
	w.writer.close()
	pg.Close(w.writer.conn)
}

func (w *Worker) targetName(oid uint32) pg.Name { return w.names[oid] }

// Position returns how far the target durably is.
func (w *Worker) Position() pg.LSN { return pg.LSN(w.position.Load()) }

// AwaitPosition returns once the target has reached the position.
func (w *Worker) AwaitPosition(ctx context.Context, position pg.LSN) error {
	w.stream.Hurry(position)
	return await.Poll(ctx, 20*time.Millisecond, func() (bool, error) { return w.Position() >= position, nil })
}

// Between runs work between two batches. It may change the target's tables.
func (w *Worker) Between(ctx context.Context, work func() error) error {
	return w.turn.Do(ctx, func() error {
		w.writer.forgetPlans()
		return work()
	})
}

// Run applies the stream until ctx ends or something fails.
func (w *Worker) Run(ctx context.Context) error {
	if w.config.Messages {
		if err := w.turn.Do(ctx, func() error { return w.deliverMessages(ctx) }); err != nil {
			return err
		}
	}
	for {
		batch, err := w.stream.Take(ctx)
		if err != nil {
			return err
		}
		if err := w.applyWithinLimit(ctx, batch); err != nil {
			return err
		}
	}
}

// applyUpToConflict leaves the target right before the transaction that does not fit, if one does not.
func (w *Worker) applyUpToConflict(ctx context.Context, batch change.Batch) error {
	err := w.config.Observer.Span(ctx, "apply", func(ctx context.Context) error {
		return w.apply(ctx, batch)
	}, attribute.Int("changes", len(batch.Changes)), attribute.Stringer("lsn", batch.End))
	_, commit := Blame(err)
	if commit == 0 {
		return err
	}
	if before, _ := splitAt(batch, commit); len(before.Changes) > 0 {
		if err := w.applyUpToConflict(ctx, before); err != nil {
			return err
		}
	}
	return err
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
func (w *Worker) apply(ctx context.Context, batch change.Batch) error {
	routed := w.route(batch.Changes)
	if err := w.advanceSequences(ctx, batch, routed); err != nil {
		return err
	}
	if err := w.writer.transaction(ctx, func() (err error) {
		batch, err = w.writeWithPosition(ctx, batch, routed)
		return err
	}); err != nil {
		return err
	}
	from := pg.LSN(w.position.Swap(uint64(batch.End)))
	w.stream.Acknowledge(batch.End)
	if batch.Barrier {
		w.sequences.Poke()
	}
	return w.report(ctx, from, batch)
}

func (w *Worker) advanceSequences(ctx context.Context, batch change.Batch, routed routes) error {
	switch {
	case batch.End == 0:
		// The pieces to come may write any table, and by then our own locks could block a sequence.
		return w.sequences.Cover(ctx, batch.Changes[0].Commit, nil)
	case len(routed.written) > 0:
		return w.sequences.Cover(ctx, routed.written[len(routed.written)-1].Commit, routed.tables)
	}
	return nil
}

// writeWithPosition writes a batch and, if it is a piece, all that follow up to its commit.
// It returns the last.
func (w *Worker) writeWithPosition(ctx context.Context, batch change.Batch, routed routes) (change.Batch, error) {
	for position := w.Position(); ; {
		// The position goes first, so that a second writer stops here and not at a row it takes for a conflict.
		sql, arguments := w.config.Store.Position().Move(position, max(position, batch.End), batch.CommitTime, routed.last)
		if err := w.writer.queue(ctx, sql, arguments, nil, expectation{rows: 1, otherwise: origin.ErrOvertaken}); err != nil {
			return batch, err
		}
		if err := w.write(ctx, routed); err != nil || batch.End != 0 {
			return batch, err
		}
		var err error
		if batch, err = w.stream.Take(ctx); err != nil {
			return batch, err
		}
		routed = w.route(batch.Changes)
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
		if err := w.spool.Append(ctx, w.writer.conn, routed.spooled); err != nil {
			return err
		}
	}
	return w.writer.write(ctx, routed.written)
}
