package subscriber

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/apply"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema/follow"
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
		QueueBytes: int(s.MaxMemory / queueShare), BulkAbove: s.BulkAbove, MessagePrefixes: given(s.client, s.MessagePrefixes), Observer: s.link.Observer,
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

// runWorkers wires the workers together, around one registry, and runs them until one fails.
func (s *session) runWorkers(ctx context.Context, changes *stream.Stream, window supervise.Window) error {
	group, ctx := errgroup.WithContext(ctx)
	registry := origin.NewRegistry(s.link.Store, s.state.Sub, s.state.Objects)
	// Before the first batch: a resync may be what the user has done about a conflict in it.
	if err := registry.BeginResyncs(ctx, s.targetConn); err != nil {
		return err
	}
	follower, err := follow.Open(ctx, s.followConfig(), registry, changes.Hurry)
	if err != nil {
		return err
	}
	defer follower.Close()
	sequences, err := seqsync.Open(ctx, seqsync.Config{
		Source: s.link.Source, Target: s.workers, Store: s.link.Store, Registry: registry,
		Explain: follower.Explain, Ready: listener{s.runner}.Ready, Observer: s.link.Observer,
	})
	if err != nil {
		return err
	}
	defer sequences.Close()
	applier, err := apply.Open(ctx, apply.Config{
		Source: s.link.Source, Target: s.workers, Store: s.link.Store, Registry: registry,
		Stream: changes, Sequences: sequences, Schema: follower,
		Skip: s.state.Sub.SkipLSNs, SourceWins: s.OnConflict == ConflictSourceWins, Observer: s.link.Observer,
		ReadAhead: apply.ReadAhead(s.ReadAhead), Listener: listener{s.runner}, Messages: len(s.MessagePrefixes) > 0,
	})
	if err != nil {
		return err
	}
	defer applier.Close()
	if err := s.link.Store.Reports().SetFailure(ctx, s.targetConn, origin.Failure{}); err != nil {
		return err
	}
	tables := tablesync.New(tablesync.Config{
		Source: s.link.Source, Target: s.workers, Store: s.link.Store, Registry: registry, Publications: s.state.Sub.Publications,
		First: s.first, TableJobs: s.TableJobs, IndexJobs: s.IndexJobs, CopyRate: s.CopyRate, MaxSnapshotAge: s.MaxSnapshotAge,
		Applier: applier, Sequences: sequences, Schema: follower, Differences: s.differences, Observer: s.link.Observer,
	})
	tableCount := len(origin.OfKind(s.state.Objects, origin.Table))
	s.link.Observer.Log.Info("replicating", "name", s.Name, "from", s.state.Sub.Position, "tables", tableCount, "sequences", len(s.state.Objects)-tableCount)
	defer s.vitals.Connect()()

	group.Go(func() error { return applier.Run(ctx) })
	group.Go(func() error { return sequences.Run(ctx) })
	group.Go(func() error { return tables.Run(ctx) })
	group.Go(func() error { return follower.Run(ctx) })
	group.Go(func() error { return s.monitor(ctx, registry, applier) })
	group.Go(func() error { return window.Keep(ctx, s.state.Sub, registry.Position) })
	return group.Wait()
}

func (s *session) monitor(ctx context.Context, registry *origin.Registry, applier *apply.Worker) error {
	return supervise.Monitor(ctx, supervise.MonitorConfig{
		Link: s.link, State: s.state, SourceConn: s.sourceConn, TargetConn: s.targetConn,
		Workers: s.workers, Registry: registry, Applier: applier, Proof: s.guard, Vitals: s.vitals, Measure: s.OnEvent != nil || s.MeterProvider != nil,
	})
}

func (s *session) differences(ctx context.Context, table pg.Name, snapshot string) ([][]string, bool, error) {
	return s.verifier().DifferingKeys(ctx, s.state.Sub.Definition, table, snapshot)
}
