package subscriber

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/apply"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/internal/stream"
	"github.com/pgratchet/pgratchet/origin"
	"github.com/pgratchet/pgratchet/seqsync"
	"github.com/pgratchet/pgratchet/tablesync"
)

// queueShare is how many times the queue's size fits in MaxMemory: one batch is filled while another
// is written, each is encoded once more for the target, and the garbage collector doubles the lot.
const queueShare = 16

// session is one life of the workers. They start from what is stored and end together.
type session struct {
	*runner
	lease *lease
	// sourceConn and targetConn serve set-up, and then the monitor.
	sourceConn, targetConn *pgx.Conn

	sub     *origin.Subscription
	objects []origin.Object
	// first is the slot's own snapshot, if this session created it.
	first *slot.CopyPoint
}

func (r *runner) session(ctx context.Context, lease *lease) error {
	return r.connected(ctx, func(source, target *pgx.Conn) error {
		r.established.Store(true)
		s := &session{runner: r, lease: lease, sourceConn: source, targetConn: target}
		defer func() {
			if s.first != nil {
				s.first.Close()
			}
		}()
		if err := s.prepare(ctx); err != nil {
			return err
		}
		return s.replicate(ctx)
	})
}

// prepare loads the subscription, setting it up first if need be.
func (s *session) prepare(ctx context.Context) (err error) {
	if err := s.store.EndWorkers(ctx, s.targetConn); err != nil {
		return err
	}
	if err := pg.Script(ctx, s.targetConn, s.store.WorkerSQL()); err != nil {
		return err
	}
	if s.sub, err = s.loadIfAny(ctx, s.targetConn); err != nil {
		return err
	}
	if s.sub != nil {
		if err := s.reopen(ctx); err != nil {
			return err
		}
	}
	if s.sub == nil || s.sub.Phase == origin.PhaseSetup {
		if s.first, err = s.setUp(ctx, s.lease, s.sourceConn, s.targetConn, s.sub); err != nil {
			return err
		}
	}
	if s.sub, err = s.store.Load(ctx, s.targetConn); err != nil {
		return err
	}
	s.objects, err = s.store.Objects(ctx, s.targetConn)
	return err
}

func (s *session) reopen(ctx context.Context) error {
	s.lease.stored.Store(true)
	if err := s.requireSameDefinition(s.sub); err != nil {
		return err
	}
	if err := s.requireSameSource(ctx, s.sourceConn, s.sub); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.targetConn, func(tx pgx.Tx) error {
		if err := origin.Migrate(ctx, tx); err != nil {
			return err
		}
		if s.Schema == SchemaNone {
			if err := s.steps.Discard(ctx, tx); err != nil {
				return err
			}
		}
		return s.store.BeginResyncs(ctx, tx)
	})
}

// replicate wires the workers together and runs them until one fails.
func (s *session) replicate(ctx context.Context) error {
	changes, err := s.openStream(ctx)
	if err != nil {
		return err
	}
	defer changes.Close()
	var applier *apply.Worker
	sequences, err := seqsync.Open(ctx, seqsync.Config{
		Source: s.source, Target: s.workers, Store: s.store, Sequences: origin.OfKind(s.objects, origin.Sequence),
		Position: func() LSN { return applier.Position() }, Observer: s.observer,
	})
	if err != nil {
		return err
	}
	defer sequences.Close()
	tables := origin.OfKind(s.objects, origin.Table)
	applier, err = apply.Open(ctx, apply.Config{
		Source: s.source, Target: s.workers, Store: s.store, Position: s.sub.Position, Tables: tables,
		Skip: s.sub.SkipLSNs, SourceWins: s.OnConflict == ConflictSourceWins, Unknown: s.unknownTable, Observer: s.observer,
	}, changes, sequences)
	if err != nil {
		return err
	}
	defer applier.Close()
	if err := s.store.SetError(ctx, s.targetConn, "", 0); err != nil {
		return err
	}
	s.observer.Log.Info("replicating", "name", s.Name, "from", s.sub.Position, "tables", len(tables), "sequences", len(s.objects)-len(tables))

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return changes.Run(ctx) })
	group.Go(func() error { return applier.Run(ctx) })
	group.Go(func() error { return sequences.Run(ctx) })
	group.Go(func() error { return s.monitor(ctx, applier) })
	group.Go(func() error { return s.syncTables(ctx, tables, applier) })
	return group.Wait()
}

func (s *session) syncTables(ctx context.Context, tables []origin.Object, applier *apply.Worker) error {
	if s.sub.Phase == origin.PhaseStreaming {
		return nil
	}
	if err := tablesync.Run(ctx, tablesync.Config{
		Source: s.source, Target: s.workers, Store: s.store, Publications: s.sub.Publications, Tables: tables, First: s.first,
		TableJobs: s.TableJobs, IndexJobs: s.IndexJobs, MaxSnapshotAge: s.MaxSnapshotAge, Applier: applier, Observer: s.observer,
	}); err != nil {
		return err
	}
	s.observer.Log.Info("every table is ready; streaming")
	return s.onTarget(ctx, func(conn *pgx.Conn) error { return s.store.SetPhase(ctx, conn, origin.PhaseStreaming) })
}

// openStream starts streaming, provided that nothing would be missed.
func (s *session) openStream(ctx context.Context) (*stream.Stream, error) {
	history, err := slot.ReadHistory(ctx, s.source)
	if err != nil {
		return nil, err
	}
	if err := s.requireNoGap(ctx, history); err != nil {
		return nil, err
	}
	changes, err := stream.Open(ctx, s.source, stream.Options{
		Slot: s.sub.Slot, Publications: s.sub.Publications, Start: s.sub.Position, QueueBytes: int(s.MaxMemory / queueShare),
	})
	if err != nil {
		return nil, err
	}
	// Only now is the slot locked against anyone who might move it.
	if err = s.requireNoGap(ctx, history); err == nil && history.Timeline != s.sub.Timeline {
		err = s.store.SetTimeline(ctx, s.targetConn, history.Timeline)
	}
	if err != nil {
		changes.Close()
		return nil, err
	}
	return changes, nil
}

func (s *session) requireNoGap(ctx context.Context, history slot.History) error {
	current, err := slot.Inspect(ctx, s.sourceConn, s.sub.Slot)
	if err != nil {
		return err
	}
	stored := slot.Stored{Timeline: s.sub.Timeline, Position: s.sub.Position, Furthest: s.sub.Position}
	for _, table := range origin.OfKind(s.objects, origin.Table) {
		stored.Furthest = max(stored.Furthest, table.LSN2)
	}
	if gap := slot.Classify(stored, history, current); gap != nil {
		return &Problem{
			Object: "slot " + s.sub.Slot, Cause: fmt.Sprintf("cannot go on from %s", s.sub.Position), Err: gap,
			Fix: "run `pgratchet drop`, empty the target, and start again",
		}
	}
	return nil
}
