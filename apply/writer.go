package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// beginSQL also steers the planner: every statement here finds rows by key, and its plan is
// kept while the table grows from nothing.
var beginSQL = []string{"BEGIN", "SET LOCAL enable_seqscan = off", "SET LOCAL plan_cache_mode = force_generic_plan"}

// sourceSettings keep a read of one row from holding up the application, or the other tables, for long.
var sourceSettings = pg.YieldingSQL + "; SET statement_timeout = '500ms'"

// writer writes changes over one connection to the target.
type writer struct {
	*pipeline
	config *Config
	// divisible says that what it writes may be committed in parts: see longChains.
	divisible bool
	readers   *readerPool
	// readersRestUntil is when to try them again.
	readersRestUntil time.Time
	// contested holds the names of contested columns, by their table's OID on the target.
	contested map[uint32][]string
	// touched holds the target's tables that a trigger has been seen to touch. While triggers run,
	// untouched holds the counts of those that are postponed.
	touched   map[uint32]bool
	untouched map[uint32]int64
	// duplicated holds the target's keyless tables in which a search has met more equal rows than it wanted.
	duplicated map[uint32]bool
	// source is opened when a change first turns out to need it.
	source *pgx.Conn

	plans   map[*change.Relation]*plan
	planned time.Time
	// version is the registry's as of the plans.
	version uint64
	// unreleased saves a round trip: the next attempt or the commit releases the last savepoint.
	unreleased bool
	tally      tally

	// Scratch space.
	encoder       encoder
	before, after []change.Value
	shape         []byte
	bound         [][]byte
}

func (w *Worker) newWriter(conn *pgx.Conn) *writer {
	return &writer{
		pipeline: newPipeline(conn), config: &w.config, readers: w.readers,
		contested: map[uint32][]string{}, touched: map[uint32]bool{}, duplicated: map[uint32]bool{},
	}
}

func (w *writer) targetName(oid uint32) pg.Name {
	table, _ := w.config.Registry.Object(oid)
	return table.Name
}

// close releases what the writer opened itself.
func (w *writer) close() {
	if w.source != nil {
		pg.Close(w.source)
	}
}

func (w *writer) sourceConn(ctx context.Context) (_ *pgx.Conn, err error) {
	if w.source == nil {
		w.source, err = w.config.Source.WithSetup(sourceSettings).Connect(ctx)
	}
	return w.source, err
}

// transaction commits what work writes, or nothing.
func (w *writer) transaction(ctx context.Context, work func() error) error {
	w.unreleased, w.tally = false, tally{}
	for _, sql := range beginSQL {
		w.command(ctx, sql)
	}
	err := work()
	if err == nil {
		// Every count is checked before the commit is sent.
		err = w.flush()
	}
	if err != nil {
		// If either fails for a reason of its own, so does the next use of the connection.
		_ = w.flush()
		_ = pg.Script(ctx, w.conn, "ROLLBACK")
		return err
	}
	if err := pg.Script(ctx, w.conn, "COMMIT"); err != nil {
		return err
	}
	w.tally.count(w.config.Observer)
	return nil
}

// undoable runs work in a savepoint of the open transaction, and undoes it if it fails.
func (w *writer) undoable(ctx context.Context, work func() error) error {
	w.command(ctx, "SAVEPOINT undoable")
	if err := w.flush(); err != nil {
		return err
	}
	before := w.tally
	// Releasing an attempt from before the savepoint would release that too.
	w.unreleased = false
	err := work()
	err = cmp.Or(err, w.flush())
	w.unreleased = false
	if err == nil {
		w.command(ctx, "RELEASE undoable")
		return nil
	}
	w.tally = before
	if undoErr := pg.Script(ctx, w.conn, "ROLLBACK TO undoable; RELEASE undoable"); undoErr != nil {
		return fmt.Errorf("undo a write that failed (%s): %w", err.Error(), undoErr)
	}
	return err
}

// write applies changes inside the open transaction. A change that does not fit gives a *misfit.
func (w *writer) write(ctx context.Context, changes []change.Change) error {
	defer w.forgetValues()
	return w.explain(ctx, w.writeFastest(ctx, changes))
}

// writeFastest tries one way of writing after another.
func (w *writer) writeFastest(ctx context.Context, changes []change.Change) error {
	w.tally.written += len(changes)
	if err := w.requirePartitions(changes); err != nil {
		return err
	}
	if err := w.loadPlans(ctx, changes); err != nil {
		return err
	}
	changes, err := w.passOverSkipped(ctx, changes)
	if err != nil || len(changes) == 0 {
		return err
	}
	if err := w.completeInserts(ctx, changes); err != nil {
		return err
	}
	rejected, err := w.attemptSets(ctx, changes)
	if rejected == nil {
		return err
	}
	w.config.Observer.Log.Debug("writing a batch again, in order", "changes", len(changes), "code", problem.Code(rejected.err))
	// The target's tables may have changed under the plans.
	w.forgetPlans()
	if err := w.loadPlans(ctx, changes); err != nil {
		return err
	}
	if err := w.requireShortChains(ctx, pointersTo(changes)); err != nil {
		return err
	}
	if w.config.SourceWins {
		return w.writeResolving(ctx, changes)
	}
	rejected, err = w.attempt(ctx, func() error { return w.writeOrdered(ctx, changes) })
	if rejected != nil {
		return w.conflict(ctx, rejected)
	}
	return err
}

// errRelearnt rejects an attempt that has already learnt what to do differently.
var errRelearnt = errors.New("the changes must be written another way")

// attemptSets tries again for as long as a rejection teaches something about the target.
func (w *writer) attemptSets(ctx context.Context, changes []change.Change) (*rejection, error) {
	for {
		w.untouched = nil
		rejected, err := w.attempt(ctx, func() error { return w.writeSets(ctx, changes) })
		if rejected == nil {
			return nil, err
		}
		touched, err := w.learnTouched(ctx)
		if err != nil {
			return nil, err
		}
		contested, err := w.learnContested(ctx, rejected)
		if err != nil {
			return nil, err
		}
		if !touched && !contested && !w.learnDuplicated(rejected) && !errors.Is(rejected, errRelearnt) {
			return rejected, nil
		}
	}
}

// attempt runs work in a savepoint, and undoes it if the target rejects any of it.
func (w *writer) attempt(ctx context.Context, work func() error) (*rejection, error) {
	if w.unreleased {
		w.command(ctx, "RELEASE attempt")
	}
	w.unreleased = false
	w.command(ctx, "SAVEPOINT attempt")
	err := work()
	if err == nil {
		err = w.flush()
	}
	rejected, ok := errors.AsType[*rejection](err)
	if !ok {
		w.unreleased = true
		return nil, err
	}
	if err := pg.Script(ctx, w.conn, "ROLLBACK TO attempt; RELEASE attempt"); err != nil {
		return nil, fmt.Errorf("undo a write that was rejected (%s): %w", rejected.Error(), err)
	}
	return rejected, nil
}
