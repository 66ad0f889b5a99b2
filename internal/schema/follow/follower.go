package follow

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema/converge"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// Config is what following needs.
type Config struct {
	Source, Target *pg.Endpoint
	Store          origin.Store
	Definition     origin.Definition
	// WayBack says that a cutover has prepared the subscription.
	WayBack bool
	// Without AlterTarget the schema is the user's, who is told what to run.
	AlterTarget bool
	// FollowDrops drops on the target what the source has dropped.
	FollowDrops bool
	// AllowKeyless replicates the inserts of a table without a replica identity.
	AllowKeyless bool
	PGBin        string
	Observer     *telemetry.Observer
}

// connect opens a connection to each side. On the target's path, types print as they do on the source.
func (c Config) connect(ctx context.Context) (source, target *pgx.Conn, err error) {
	return pg.ConnectBoth(ctx, c.Source.WithSetup(pg.YieldingSQL), c.Target.WithSetup("SET search_path = pg_catalog"))
}

// Follower follows one subscription's schema, beside the workers. Only Run changes anything;
// its other methods are safe to call meanwhile.
type Follower struct {
	Config
	registry *origin.Registry
	// hurry asks the stream for a position.
	hurry func(pg.LSN)
	poke  await.Signal
	// converger does all that does not shape rows. It is nil without AlterTarget.
	converger *converge.Converger
	view      atomic.Pointer[view]
	// publishing keeps a table from being registered while it is being withdrawn.
	publishing  await.Lock
	withholding withholding

	mutex sync.Mutex
	// misfits wait for the next look, by object.
	misfits map[uint32]origin.Misfit
	// incurable holds, by table, a position up to which the rest of the schema is not to blame for a misfit.
	incurable map[uint32]pg.LSN

	// The rest belongs to the goroutine that watches.
	source, target *pgx.Conn
	// seen is the source's catalog as of the last look.
	seen catalogVersion
	// open holds each object with work left, and a position as of which it was followed.
	open map[key]pg.LSN
	// refused are the relations that cannot be replicated. A GRANT can end that, and changes no version.
	refused  []uint32
	reported origin.SchemaReport
	// setbacks counts the looks that could not make a change, by object.
	setbacks map[key]int
	// tools is the directory of pg_dump, once it has been needed.
	tools string
	// askedFor caches the SQL for new relations, which takes a pg_dump, by their versions.
	askedFor struct {
		versions map[uint32]version
		sql      []string
	}
}

// Open connects, and reads what is stored. The caller must Close the follower.
func Open(ctx context.Context, config Config, registry *origin.Registry, hurry func(pg.LSN)) (*Follower, error) {
	source, target, err := config.connect(ctx)
	if err != nil {
		return nil, err
	}
	f := &Follower{
		Config: config, registry: registry, hurry: hurry, poke: await.NewSignal(), publishing: await.NewLock(),
		misfits: map[uint32]origin.Misfit{}, open: map[key]pg.LSN{}, source: source, target: target,
		incurable: map[uint32]pg.LSN{}, setbacks: map[key]int{},
	}
	if err := f.load(ctx); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Follower) load(ctx context.Context) error {
	sub, err := f.Store.Load(ctx, f.target)
	if err != nil {
		return err
	}
	stored, err := loadShapes(ctx, f.target, f.Store)
	if err != nil {
		return err
	}
	if f.withholding.rules, err = f.Definition.Filter().Parse(); err != nil {
		return err
	}
	f.reported = sub.SchemaReport
	f.view.Store(&view{shapes: stored, linksWait: true})
	if err := f.Store.Reports().SetConverges(ctx, f.target, f.AlterTarget); err != nil || !f.AlterTarget {
		return err
	}
	f.converger, err = converge.New(converge.Config{
		Source: f.Source, Target: f.Target, Store: f.Store, Definition: f.Definition, PGBin: f.PGBin, Observer: f.Observer,
		Registry: f.registry, Shapes: f, Hurry: f.hurry, Fresh: sub.Schema == 0, Inventory: InventoryRequest(f.Definition),
	})
	return err
}

// Close closes the connections.
func (f *Follower) Close() {
	pg.Close(f.source)
	pg.Close(f.target)
	if f.converger != nil {
		f.converger.Close()
	}
}

// Run follows the source's schema until ctx ends or something fails.
func (f *Follower) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := f.yieldToBacklog(ctx); err != nil {
			return err
		}
		if f.converger != nil {
			group.Go(func() error { return f.converger.Run(ctx) })
		}
		return f.watch(ctx)
	})
	if f.Definition.OwnsPublications {
		// Apart from the watch, which may be busy with the target for hours.
		group.Go(func() error { return f.guardPublication(ctx) })
	}
	return group.Wait()
}

// Poke asks for a look at the source now.
func (f *Follower) Poke() {
	f.poke.Wake()
	if f.converger != nil {
		f.converger.Poke()
	}
}

// Columns implements apply.Schema.
func (f *Follower) Columns(c *change.Change) ([]string, error) { return f.view.Load().columns(c) }

// Vanished implements apply.Schema.
func (f *Follower) Vanished(c *change.Change) (bool, error) { return f.view.Load().vanished(c) }

// StepsCurrent implements tablesync.Schema.
func (f *Follower) StepsCurrent(table uint32) bool {
	now := f.view.Load()
	if table == 0 {
		return !now.linksWait
	}
	stored := now.shapes.relation(table)
	return stored == nil || !stored.StepsOutdated
}

// updateView replaces the view with a changed copy.
func (f *Follower) updateView(change func(*view)) {
	next := *f.view.Load()
	change(&next)
	f.view.Store(&next)
}
