package tablesync

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// Applier is the apply worker, which owns every write of streamed changes.
type Applier interface {
	AwaitPosition(ctx context.Context, position pg.LSN) error
	// TakeOver replays a table's spool over conn and makes the table ready.
	TakeOver(ctx context.Context, conn *pgx.Conn, table origin.Object) error
	Between(ctx context.Context, work func() error) error
}

// Sequences keeps sequences ahead of the rows.
type Sequences interface {
	Cover(ctx context.Context, commit pg.LSN, tables []uint32) error
}

// Config is what a sync needs.
type Config struct {
	Source, Target *pg.Endpoint
	Store          origin.Store
	Publications   []string
	Tables         []origin.Object
	// First is a copy point at or after every table's LSN1, or nil. Run closes it.
	First                *slot.CopyPoint
	TableJobs, IndexJobs int
	// MaxSnapshotAge is how long new ranges are begun under one snapshot.
	MaxSnapshotAge time.Duration
	Applier        Applier
	Sequences      Sequences
	Differences    Differences
	Observer       *telemetry.Observer
}

const (
	// A parallel scan of a range would only take workers from the source's own queries.
	readerSettings = "SET max_parallel_workers_per_gather = 0"
	// Work and its state share a transaction, so a commit lost in a crash is merely done again.
	writerSettings = `SET synchronous_commit = off;
		SELECT set_config('maintenance_work_mem', '256MB', false) WHERE pg_size_bytes(current_setting('maintenance_work_mem')) < 268435456`
)

type syncer struct {
	Config
	steps                      dump.Steps
	readers, writers, builders *pool
	// finishing runs what follows a table's copy.
	finishing *errgroup.Group
}

// Run syncs every table that is not ready, completes the schema, and returns.
func Run(ctx context.Context, config Config) error {
	target := config.Target.WithSetup(writerSettings)
	s := &syncer{
		Config:   config,
		steps:    dump.Steps{StepStore: config.Store.Steps(), Log: config.Observer.Log},
		readers:  newPool(config.Source.WithSetup(readerSettings), config.TableJobs),
		writers:  newPool(target, config.TableJobs),
		builders: newPool(target, config.IndexJobs),
	}
	defer s.readers.close()
	defer s.writers.close()
	defer s.builders.close()
	if err := s.syncTables(ctx); err != nil {
		return err
	}
	return s.builders.use(ctx, func(conn *pgx.Conn) error { return s.completeSchema(ctx, conn) })
}

func (s *syncer) syncTables(ctx context.Context) error {
	s.finishing, ctx = errgroup.WithContext(ctx)
	var uncopied []*origin.Object
	for _, table := range s.Tables {
		switch {
		case table.State.Before(origin.Indexing):
			uncopied = append(uncopied, &table)
		case table.State != origin.Ready:
			s.finishing.Go(func() error { return s.finish(ctx, &table, true) })
		}
	}
	s.finishing.Go(func() error { return s.copyTables(ctx, uncopied) })
	return s.finishing.Wait()
}

// copyTables takes one copy point after another until every table is copied.
func (s *syncer) copyTables(ctx context.Context, tables []*origin.Object) (err error) {
	for point := s.First; len(tables) > 0 || point != nil; point = nil {
		if point == nil {
			if point, err = slot.TakeAnyCopyPoint(ctx, s.Source, s.Observer); err != nil {
				return err
			}
		}
		tables, err = (&round{syncer: s, point: point}).run(ctx, tables)
		if point.Close(); err != nil {
			return err
		}
	}
	return nil
}
