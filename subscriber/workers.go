package subscriber

import (
	"context"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/apply"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/stream"
	"github.com/pgratchet/pgratchet/internal/supervise"
	"github.com/pgratchet/pgratchet/origin"
	"github.com/pgratchet/pgratchet/seqsync"
	"github.com/pgratchet/pgratchet/tablesync"
)

// queueShare is how many times the queue's size fits in MaxMemory: one batch is filled while another
// is written, folding copies part of it, and the garbage collector may triple the lot.
const queueShare = 16

// replicate runs the stream and the workers until one fails.
func (s *session) replicate(ctx context.Context) error {
	window := supervise.Window{Link: s.link, Bytes: s.WALWindow}
	if err := window.Prepare(ctx, s.sourceConn, s.targetConn, s.state.Sub); err != nil {
		return err
	}
	changes, err := s.guard.OpenStream(ctx, stream.Options{
		QueueBytes: int(s.MaxMemory / queueShare), BulkAbove: s.BulkAbove, MessagePrefixes: s.MessagePrefixes, Observer: s.link.Observer,
	})
	if err != nil {
		return err
	}
	defer changes.Close()
	// The queue fills while the workers connect.
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return changes.Run(ctx) })
	group.Go(func() error { return s.runWorkers(ctx, changes, window) })
	return group.Wait()
}

// runWorkers wires the workers together and runs them until one fails.
func (s *session) runWorkers(ctx context.Context, changes *stream.Stream, window supervise.Window) error {
	var applier *apply.Worker
	sequences, err := seqsync.Open(ctx, seqsync.Config{
		Source: s.link.Source, Target: s.workers, Store: s.link.Store, Sequences: origin.OfKind(s.state.Objects, origin.Sequence),
		Position: func() pg.LSN { return applier.Position() }, Ready: listener{s.runner}.Ready, Observer: s.link.Observer,
	})
	if err != nil {
		return err
	}
	defer sequences.Close()
	tables := origin.OfKind(s.state.Objects, origin.Table)
	applier, err = apply.Open(ctx, apply.Config{
		Source: s.link.Source, Target: s.workers, Store: s.link.Store, Position: s.state.Sub.Position, Tables: tables,
		Skip: s.state.Sub.SkipLSNs, SourceWins: s.OnConflict == ConflictSourceWins, Observer: s.link.Observer,
		Columns: s.columns.Resolve, Vanished: s.columns.Vanished,
		Listener: listener{s.runner}, Messages: len(s.MessagePrefixes) > 0,
	}, changes, barrier{sequences, s.follower})
	if err != nil {
		return err
	}
	defer applier.Close()
	if err := s.link.Store.Reports().SetError(ctx, s.targetConn, "", 0); err != nil {
		return err
	}
	s.link.Observer.Log.Info("replicating", "name", s.Name, "from", s.state.Sub.Position, "tables", len(tables), "sequences", len(s.state.Objects)-len(tables))
	defer s.vitals.Connect()()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return applier.Run(ctx) })
	group.Go(func() error { return sequences.Run(ctx) })
	group.Go(func() error { return s.monitor(ctx, applier) })
	group.Go(func() error { return s.syncTables(ctx, tables, applier, sequences) })
	group.Go(func() error { return s.follower.Watch(ctx, applier.Between) })
	group.Go(func() error { return window.Keep(ctx, s.state.Sub, applier.Position) })
	return group.Wait()
}

func (s *session) monitor(ctx context.Context, applier *apply.Worker) error {
	return supervise.Monitor(ctx, supervise.MonitorConfig{
		Link: s.link, State: s.state, SourceConn: s.sourceConn, TargetConn: s.targetConn,
		Applier: applier, Proof: s.guard, Vitals: s.vitals, Measure: s.OnEvent != nil || s.MeterProvider != nil,
	})
}

func (s *session) syncTables(ctx context.Context, tables []origin.Object, applier *apply.Worker, sequences *seqsync.Syncer) error {
	if s.state.Sub.Phase == origin.PhaseStreaming {
		return nil
	}
	if err := tablesync.Run(ctx, tablesync.Config{
		Source: s.link.Source, Target: s.workers, Store: s.link.Store, Publications: s.state.Sub.Publications, Tables: tables, First: s.first,
		TableJobs: s.TableJobs, IndexJobs: s.IndexJobs, MaxSnapshotAge: s.MaxSnapshotAge,
		Applier: applier, Sequences: sequences, Observer: s.link.Observer,
		Differences: func(ctx context.Context, table pg.Name, snapshot string) ([][]string, bool, error) {
			return s.verifier().DifferingKeys(ctx, s.state.Sub.Publications, table, snapshot)
		},
	}); err != nil {
		return err
	}
	s.link.Observer.Log.Info("every table is ready; streaming")
	defer s.follower.Poke()
	return s.link.OnTarget(ctx, func(conn *pgx.Conn) error { return s.link.Store.Transition(ctx, conn, origin.SchemaComplete) })
}
