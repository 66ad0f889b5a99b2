package tablesync

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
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
}

// Sequences keeps sequences ahead of the rows.
type Sequences interface {
	Cover(ctx context.Context, commit pg.LSN, tables []uint32) error
}

// Schema follows the source's schema.
type Schema interface {
	// Explain is an origin.Explainer.
	Explain(ctx context.Context, misfit origin.Misfit) error
	// StepsCurrent reports whether a table's steps, or for zero those of no one table, may run as they are stored.
	StepsCurrent(table uint32) bool
	// Filter returns the rows and columns that stay behind.
	Filter() catalog.Filter
	// Poke asks for a look at the source's schema now.
	Poke()
}

// Config is what a Syncer needs.
type Config struct {
	Source, Target *pg.Endpoint
	Store          origin.Store
	Registry       *origin.Registry
	Publications   []string
	// First is a copy point at or after every table's LSN1, or nil. Run closes it.
	First                *slot.CopyPoint
	TableJobs, IndexJobs int
	// CopyRate is the most bytes that all copies send in a second, or zero.
	CopyRate int64
	// MaxSnapshotAge is how long new ranges are begun under one snapshot.
	MaxSnapshotAge time.Duration
	Applier        Applier
	Sequences      Sequences
	Schema         Schema
	Differences    Differences
	Observer       *telemetry.Observer
}

// maxRounds bounds the snapshots that are held at once. More than one lets a new table pass a long copy.
const maxRounds = 4

// Syncer syncs whichever tables the registry has that are not ready.
type Syncer struct {
	Config
	steps dump.Steps
	// state is for short statements, which must not queue behind a copy or an index.
	readers, writers, builders, state *pg.Pool
	lookout                           *pg.Lookout
	limit                             *rate.Limiter
	// These bound the copies, the snapshots, and the comparisons of tables to reconcile.
	jobs, rounds, comparisons *semaphore.Weighted
	// refused says that a comparison has met a connection limit.
	refused atomic.Bool
	// tasks runs all that the syncer starts.
	tasks *errgroup.Group
	// first are the claims that are older than Config.First.
	first []*origin.Claim

	mutex sync.Mutex
	// uncopied wait for a round, and queued says that there are some.
	uncopied []*table
	queued   await.Signal
	// pauses holds how long each table that had to wait did so last.
	pauses map[uint32]time.Duration
	// postponed holds, for each table that has let others pass, how many were not ready then.
	postponed map[uint32]int
}

// table is a claimed table, as it is stored.
type table struct {
	origin.Object
	claim *origin.Claim
	// version is the registry's from before the table was read.
	version uint64
}

// New claims the tables that are not ready. It must come before any edit, which Config.First would predate.
func New(config Config) *Syncer {
	// Work and its state share a transaction, so a commit lost in a crash is merely done again.
	target := config.Target.WithSetup(rowcopy.WriterSettings)
	return &Syncer{
		Config:      config,
		steps:       dump.Steps{StepStore: config.Store.Steps(), Log: config.Observer.Log},
		readers:     pg.NewPool(config.Source.WithSetup(rowcopy.ReaderSettings), config.TableJobs),
		writers:     pg.NewPool(target, config.TableJobs),
		builders:    pg.NewPool(target, config.IndexJobs),
		state:       pg.NewPool(target, 1),
		lookout:     pg.NewLookout(config.Source),
		limit:       rowcopy.NewLimit(config.CopyRate),
		jobs:        semaphore.NewWeighted(int64(config.TableJobs)),
		comparisons: semaphore.NewWeighted(int64(config.TableJobs)),
		rounds:      semaphore.NewWeighted(maxRounds),
		first:       config.Registry.ClaimUnready(),
		queued:      await.NewSignal(),
		pauses:      map[uint32]time.Duration{},
		postponed:   map[uint32]int{},
	}
}

func (s *Syncer) pools() []*pg.Pool { return []*pg.Pool{s.readers, s.writers, s.builders, s.state} }

// Run syncs tables, and completes the schema whenever all are ready, until ctx ends or something fails.
func (s *Syncer) Run(ctx context.Context) error {
	defer s.lookout.Close()
	for _, pool := range s.pools() {
		defer pool.Close()
	}
	s.tasks, ctx = errgroup.WithContext(ctx)
	s.tasks.Go(func() error { return s.claimTables(ctx) })
	s.tasks.Go(func() error { return s.startRounds(ctx) })
	s.tasks.Go(func() error { return s.completeSchema(ctx) })
	return s.tasks.Wait()
}

func (s *Syncer) claimTables(ctx context.Context) error {
	if err := s.start(ctx, s.first, s.First); err != nil {
		return err
	}
	for {
		changed := s.Registry.Changed()
		if err := s.start(ctx, s.Registry.ClaimUnready(), nil); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// start takes each table on from its stored state. Those to be copied are, under the point or else under a new one.
func (s *Syncer) start(ctx context.Context, claims []*origin.Claim, point *slot.CopyPoint) error {
	tables, err := s.load(ctx, claims)
	if err != nil {
		return err
	}
	var uncopied []*table
	for _, t := range tables {
		if t.State.Before(origin.Indexing) {
			uncopied = append(uncopied, t)
		} else {
			s.startFinish(ctx, t, true)
		}
	}
	switch {
	case point != nil:
		s.tasks.Go(func() error { return s.runRound(ctx, point, uncopied) })
	case len(uncopied) > 0:
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.uncopied = append(s.uncopied, uncopied...)
		s.queued.Wake()
	}
	return nil
}

// load leaves out a table that is no longer registered. Its claim has been revoked.
func (s *Syncer) load(ctx context.Context, claims []*origin.Claim) (tables []*table, err error) {
	if len(claims) == 0 {
		return nil, nil
	}
	byOID := make(map[uint32]*origin.Claim, len(claims))
	for _, claim := range claims {
		byOID[claim.OID] = claim
	}
	version := s.Registry.Version()
	err = s.state.Use(ctx, func(conn *pgx.Conn) error {
		objects, err := s.Store.Objects().Latest(ctx, conn, slices.Collect(maps.Keys(byOID)))
		for _, object := range objects {
			tables = append(tables, &table{Object: object, claim: byOID[object.OID], version: version})
		}
		return err
	})
	return tables, err
}

// startRounds takes one copy point at a time, for all the tables that wait for one.
func (s *Syncer) startRounds(ctx context.Context) error {
	for {
		select {
		case <-s.queued:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := s.rounds.Acquire(ctx, 1); err != nil {
			return err
		}
		tables := s.takeUncopied()
		if len(tables) == 0 {
			s.rounds.Release(1)
			continue
		}
		point, err := slot.TakeAnyCopyPoint(ctx, s.Source, s.Observer)
		if err != nil {
			return err
		}
		s.tasks.Go(func() error {
			defer s.rounds.Release(1)
			return s.runRound(ctx, point, tables)
		})
	}
}

func (s *Syncer) takeUncopied() (tables []*table) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	tables, s.uncopied = s.uncopied, nil
	return tables
}
