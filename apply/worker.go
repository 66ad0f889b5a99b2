package apply

import (
	"cmp"
	"context"
	"errors"
	"time"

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

// Schema follows the source's schema. Its first two methods may return origin.ErrUnfollowed.
type Schema interface {
	// Columns names each of a change's columns on the target, with "" for one that is no longer there.
	// If it returns nil, the table is repaired.
	Columns(c *change.Change) ([]string, error)
	// Vanished reports whether the partition that sent a change has left its root unseen. Then too the table is repaired.
	Vanished(c *change.Change) (bool, error)
	// Withhold returns the changes without the values that must not reach the target. It leaves its argument as it is.
	Withhold(changes []change.Change) []change.Change
	// Explain is an origin.Explainer.
	Explain(ctx context.Context, misfit origin.Misfit) error
	// Poke asks for a look at the source's schema now.
	Poke()
}

// Config is what a Worker needs.
type Config struct {
	Source, Target *pg.Endpoint
	Store          origin.Store
	Registry       *origin.Registry
	Stream         Stream
	Sequences      Sequences
	Schema         Schema
	// Skip holds the commit positions of transactions to pass over.
	Skip       []pg.LSN
	SourceWins bool
	ReadAhead  ReadAhead
	Observer   *telemetry.Observer
	Listener   Listener
	// Messages says that the listener wants those that an earlier worker left undelivered.
	Messages bool
}

// Worker is the apply worker.
type Worker struct {
	config  Config
	readers *readerPool

	// The registry's turn is held for each target transaction, and guards what follows.
	writer *writer
	// aside holds the tables that the open transaction sends back to the spool, with the reason.
	aside map[uint32]error
	// limit is the position not to pass, or zero. limitMoved is closed when it changes.
	limit      pg.LSN
	limitMoved chan struct{}
}

// Open connects to the target. The caller must Close the worker.
func Open(ctx context.Context, config Config) (*Worker, error) {
	conn, err := config.Target.Connect(ctx)
	if err != nil {
		return nil, err
	}
	w := &Worker{config: config, readers: newReaderPool(config.Target), aside: map[uint32]error{}, limitMoved: make(chan struct{})}
	w.writer = w.newWriter(conn)
	w.writer.divisible = true
	return w, nil
}

// Close closes the worker's connections.
func (w *Worker) Close() {
	w.readers.close()
	w.writer.close()
	pg.Close(w.writer.conn)
}

// Position returns how far the target durably is.
func (w *Worker) Position() pg.LSN { return w.config.Registry.Position() }

// AwaitPosition returns once the target has reached the position.
func (w *Worker) AwaitPosition(ctx context.Context, position pg.LSN) error {
	w.config.Stream.Hurry(position)
	return await.Poll(ctx, 20*time.Millisecond, func() (bool, error) { return w.Position() >= position, nil })
}

// Run applies the stream until ctx ends or something fails.
func (w *Worker) Run(ctx context.Context) error {
	if w.config.Messages {
		if err := w.config.Registry.Turn(ctx, func() error { return w.deliverMessages(ctx) }); err != nil {
			return err
		}
	}
	for {
		batch, err := w.config.Stream.Take(ctx)
		if err != nil {
			return err
		}
		if err := w.applyAll(ctx, batch); err != nil {
			return err
		}
	}
}

// patience is how long all tables wait for a change to one's schema to be followed, so that readers
// go on seeing whole transactions. After that the one is set aside.
const patience = 500 * time.Millisecond

// applyAll applies a batch in as many turns as it takes. It waits between turns, since what it waits for needs one.
func (w *Worker) applyAll(ctx context.Context, batch change.Batch) error {
	var impatientAt time.Time
	for {
		changed := w.config.Registry.Changed()
		patient := impatientAt.IsZero() || time.Now().Before(impatientAt)
		err := w.config.Registry.Turn(ctx, func() error { return w.applyWithinLimit(ctx, batch, patient) })
		if err == nil {
			return nil
		}
		_, batch = splitAt(batch, w.Position())
		hold, isHeld := errors.AsType[held](err)
		switch {
		case isHeld:
			err = w.awaitRelease(ctx, hold)
		case needsRepair(err):
			impatientAt, err = time.Now(), nil
		case errors.Is(err, origin.ErrUnfollowed) && patient:
			impatientAt = cmp.Or(impatientAt, time.Now().Add(patience))
			err = await.Until(ctx, changed, time.Until(impatientAt))
		case errors.Is(err, origin.ErrUnfollowed):
			// It is a sequence, which no row may overtake.
			err = await.Pause(ctx, patience)
		}
		if err != nil {
			return err
		}
	}
}
