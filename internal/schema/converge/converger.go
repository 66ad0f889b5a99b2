package converge

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/roles"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// Config is what converging needs.
type Config struct {
	Source, Target *pg.Endpoint
	Store          origin.Store
	Definition     origin.Definition
	PGBin          string
	Observer       *telemetry.Observer
	Registry       *origin.Registry
	Shapes         Shapes
	// Inventory asks for what the subscription selects.
	Inventory catalog.InventoryRequest
	// Hurry asks the stream for a position.
	Hurry func(pg.LSN)
	// Fresh says that nothing has converged yet, so that set-up's own steps come first.
	Fresh bool
}

// Converger follows one subscription's schema, beside the workers. Its methods are safe for concurrent use.
type Converger struct {
	Config
	exclusions schema.Exclusions
	// poke asks for a look at the source, and wake for another round.
	poke, wake await.Signal
	builds     chan *build

	mutex sync.Mutex
	// building is what the builder has, from when it is handed over until a round has seen its end.
	building *build
	// noIdentity holds the tables for which an identity has been given up, as of the last round.
	noIdentity map[pg.Name]bool

	// turn guards the rest.
	turn           await.Lock
	source, target side
	withoutDump    bool
	// database is the target's name.
	database string
	roles    roles.Follower
	// from is a source position from before the source's model was read.
	from pg.LSN
	// readAt is a source position from after it was first read.
	readAt   pg.LSN
	attempts attempts
	progress progress
	// alike holds the pairs of texts that the server has found to define the same.
	alike map[[2]string]bool
	// published is what the filter or the user's own publication rules out, as of a model of the source.
	published struct {
		of *schema.Model
		*dump.Scope
	}
	// confirmed is a model of the source and a generation of shapes that are known to be of one state, however they compare.
	confirmed view
	// swept says that no interrupted build has left anything behind.
	swept bool
}

// view names what a round has seen of the source.
type view struct {
	model      *schema.Model
	generation uint64
}

// New returns a converger, which the caller must Close. It connects when it first has to.
func New(config Config) (*Converger, error) {
	exclusions, err := schema.ParseExclusions(config.Definition.ExcludeObjects)
	return &Converger{
		Config: config, exclusions: exclusions, poke: await.NewSignal(), wake: await.NewSignal(), builds: make(chan *build, 1),
		turn: await.NewLock(), attempts: attempts{byID: map[attemptID]*attempt{}}, alike: map[[2]string]bool{},
		roles: roles.Follower{Store: config.Store, Excluded: exclusions.Role, Log: config.Observer.Log},
	}, err
}

// Close closes the connections.
func (c *Converger) Close() {
	c.source.close()
	c.target.close()
}

// Run converges until ctx ends or a connection fails.
func (c *Converger) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.watch(ctx) })
	group.Go(func() error { return c.runBuilder(ctx) })
	return group.Wait()
}

// Poke asks for a look at the source now.
func (c *Converger) Poke() {
	c.poke.Wake()
	c.wake.Wake()
}

// RefusesIdentity reports whether the target does not let a column of a table be made an identity.
func (c *Converger) RefusesIdentity(table pg.Name) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.noIdentity[table]
}

// inTurn runs work with the connections, which it opens if need be.
func (c *Converger) inTurn(ctx context.Context, work func() error) error {
	return c.turn.Do(ctx, func() error {
		if c.source.conn == nil {
			if err := c.connect(ctx); err != nil {
				return err
			}
		}
		return work()
	})
}

// connectTarget leaves the database's search_path, on which the user's functions may rely. A dump's statements do not.
func (c *Converger) connectTarget(ctx context.Context) (*pgx.Conn, error) {
	return c.Target.WithSetup("SET check_function_bodies = off").Connect(ctx)
}
