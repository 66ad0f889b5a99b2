package subscriber

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/apply"
	"github.com/pgratchet/pgratchet/internal/follow"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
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
	// workers is the target as everything that writes to it connects.
	workers *pg.Endpoint
	// sourceConn and targetConn serve set-up, and then the monitor.
	sourceConn, targetConn *pgx.Conn

	sub     *origin.Subscription
	objects []origin.Object
	// first is the slot's own snapshot, if this session created it.
	first *slot.CopyPoint

	follower *follow.Follower
	columns  *follow.Columns
}

func (r *runner) session(ctx context.Context, lease *lease) error {
	return r.connected(ctx, func(source, target *pgx.Conn) error {
		r.established.Store(true)
		s := &session{runner: r, lease: lease, sourceConn: source, targetConn: target}
		s.workers = r.target.WithSetup(pg.AsReplica).WithSetup(r.store.WorkerSQL(lease.conn))
		defer func() {
			if s.first != nil {
				s.first.Close()
			}
		}()
		err := s.run(ctx)
		if _, tampered := errors.AsType[follow.Tampered](err); tampered || errors.Is(err, stream.ErrPublicationGone) {
			return s.markBroken(ctx, err.Error())
		}
		return err
	})
}

func (s *session) run(ctx context.Context) (err error) {
	if err := s.prepare(ctx); err != nil {
		return err
	}
	if s.follower, err = s.openFollower(ctx); err != nil {
		return err
	}
	defer s.follower.Close()
	if err := s.secureSlot(ctx); err != nil {
		return err
	}
	if err := s.followSchema(ctx); err != nil {
		return err
	}
	return s.rescue(ctx, s.replicate(ctx))
}

// prepare loads the subscription, setting it up first if need be.
func (s *session) prepare(ctx context.Context) (err error) {
	if err := s.lease.use(ctx, s.store.EndWorkers); err != nil {
		return err
	}
	if err := pg.Script(ctx, s.targetConn, s.store.WorkerSQL(s.lease.conn)); err != nil {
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
		if s.first, err = s.setUp(ctx, s.sourceConn, s.targetConn, s.sub); err != nil {
			return err
		}
	}
	return s.reload(ctx)
}

func (s *session) reload(ctx context.Context) (err error) {
	if s.sub, err = s.store.Load(ctx, s.targetConn); err != nil {
		return err
	}
	s.vitals.resume(s.sub)
	s.noteHealth(s.sub.Health)
	s.objects, err = s.store.Objects(ctx, s.targetConn)
	return err
}

func (s *session) setHealth(ctx context.Context, conn *pgx.Conn, health origin.Health, broken string) error {
	err := s.store.SetHealth(ctx, conn, health, broken)
	if err == nil {
		s.noteHealth(health)
	}
	return err
}

func (s *session) reopen(ctx context.Context) error {
	switch s.stored.Store(true); {
	case s.sub.Phase == origin.PhaseCutOver:
		return errCutOver
	case s.sub.Reserved:
		return problem.Retry(errors.New("this is the way back of a cutover that has not finished"))
	}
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
			return s.steps.Discard(ctx, tx)
		}
		return nil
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
		Position: func() LSN { return applier.Position() }, Ready: listener{s.runner}.Ready, Observer: s.observer,
	})
	if err != nil {
		return err
	}
	defer sequences.Close()
	tables := origin.OfKind(s.objects, origin.Table)
	applier, err = apply.Open(ctx, apply.Config{
		Source: s.source, Target: s.workers, Store: s.store, Position: s.sub.Position, Tables: tables,
		Skip: s.sub.SkipLSNs, SourceWins: s.OnConflict == ConflictSourceWins, Columns: s.columns.Resolve, Observer: s.observer,
		Listener: listener{s.runner}, Messages: len(s.MessagePrefixes) > 0,
	}, changes, barrier{sequences, s.follower})
	if err != nil {
		return err
	}
	defer applier.Close()
	if err := s.store.SetError(ctx, s.targetConn, "", 0); err != nil {
		return err
	}
	s.observer.Log.Info("replicating", "name", s.Name, "from", s.sub.Position, "tables", len(tables), "sequences", len(s.objects)-len(tables))
	s.vitals.update(func(v *vitals) { v.connected = true })
	defer s.vitals.update(func(v *vitals) { v.connected, v.slot = false, nil })

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return changes.Run(ctx) })
	group.Go(func() error { return applier.Run(ctx) })
	group.Go(func() error { return sequences.Run(ctx) })
	group.Go(func() error { return s.monitor(ctx, applier) })
	group.Go(func() error { return s.syncTables(ctx, tables, applier, sequences) })
	group.Go(func() error { return s.follower.Watch(ctx, applier.Between) })
	group.Go(func() error { return s.keepWindow(ctx, applier) })
	return group.Wait()
}

func (s *session) syncTables(ctx context.Context, tables []origin.Object, applier *apply.Worker, sequences *seqsync.Syncer) error {
	if s.sub.Phase == origin.PhaseStreaming {
		return nil
	}
	if err := tablesync.Run(ctx, tablesync.Config{
		Source: s.source, Target: s.workers, Store: s.store, Publications: s.sub.Publications, Tables: tables, First: s.first,
		TableJobs: s.TableJobs, IndexJobs: s.IndexJobs, MaxSnapshotAge: s.MaxSnapshotAge,
		Applier: applier, Sequences: sequences, Differences: s.differences, Observer: s.observer,
	}); err != nil {
		return err
	}
	s.observer.Log.Info("every table is ready; streaming")
	defer s.follower.Poke()
	return s.onTarget(ctx, func(conn *pgx.Conn) error { return s.store.SetPhase(ctx, conn, origin.PhaseStreaming) })
}
