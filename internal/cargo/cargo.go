package cargo

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/origin"
)

// Config is what carrying needs. Neither connection may be in a transaction between calls, except the
// source's for [Cargo.Carry], whose snapshot then holds for all that is read.
type Config struct {
	*control.Link
	SourceConn, TargetConn *pgx.Conn
	Sub                    *origin.Subscription
	Inventory              *catalog.Inventory
	Filter                 catalog.Filter
	// Once is for a clone: no claim is read or stored. Renews lets it replace what the target has under the source's names and OIDs.
	Once, Renews bool
}

func (c Config) claims(ctx context.Context) (origin.Claims, error) {
	if c.Once {
		return origin.Claims{}, nil
	}
	return c.Store.Claims(ctx, c.TargetConn)
}

func (c Config) storeClaims(ctx context.Context, claims origin.Claims) error {
	if c.Once {
		return nil
	}
	return c.Store.Claim(ctx, c.TargetConn, claims)
}

// Cargo is what one reading of the source's catalog found to carry.
type Cargo struct {
	Config
	exclusions schema.Exclusions
	unlogged   []*table
	extensions
	largeObjects largeObjects
	// claimedTables are the target's that hold what a cutover has put there.
	claimedTables map[uint32]bool
	// stamps are those of the source's relations from before they were copied.
	stamps stamps
	// unanalyzed are the quoted names of the target's tables that have changed since their statistics were made.
	unanalyzed map[string]bool
}

// Survey finds what there is to carry. It changes nothing.
func Survey(ctx context.Context, config Config) (*Cargo, error) {
	claims, err := config.claims(ctx)
	if err != nil {
		return nil, err
	}
	c := &Cargo{Config: config, claimedTables: setOf(claims.Tables), unanalyzed: map[string]bool{}}
	if c.exclusions, err = schema.ParseExclusions(config.Sub.ExcludeObjects); err != nil {
		return nil, err
	}
	c.largeObjects = largeObjects{Config: config, claimed: setOf(claims.LargeObjects), exclusions: c.exclusions}
	readers, err := catalog.FindReaders(ctx, config.SourceConn)
	if err != nil {
		return nil, err
	}
	for _, source := range catalog.ReadersLast(config.Inventory.Carried(), readers, func(t *catalog.Table) pg.Name { return t.Name }) {
		c.unlogged = append(c.unlogged, &table{Table: source})
	}
	return c, c.surveyExtensions(ctx)
}

// Check returns what cannot be carried, by name.
func (c *Cargo) Check(ctx context.Context) (blockers []*problem.Problem, err error) {
	for _, t := range c.tables() {
		refusal, err := c.checkTable(ctx, t)
		if err != nil {
			return nil, err
		}
		if refusal != nil {
			blockers = append(blockers, refusal)
		}
	}
	more, err := c.largeObjects.check(ctx)
	return slices.Concat(blockers, more, c.checkSequences()), err
}

// Foresee is Check before a run, which has yet to make some of the tables and roles.
func (c *Cargo) Foresee(ctx context.Context) (blockers []*problem.Problem, err error) {
	c.largeObjects.rolesToCome = true
	c.unlogged = slices.DeleteFunc(c.unlogged, func(t *table) bool {
		return c.Inventory.TargetTables[t.Name] == nil && t.Readable && !t.HidesRows
	})
	return c.Check(ctx)
}

func (c *Cargo) tables() []*table { return slices.Concat(c.unlogged, c.configuration) }

// Preload copies, while the source is in use, all but the extensions' rows: those may be jobs that would start to run.
func (c *Cargo) Preload(ctx context.Context) (err error) {
	relations := slices.Clone(largeObjectCatalogs)
	for _, t := range c.unlogged {
		// A partitioned table's counters do not show what is written to its partitions.
		if !t.Partitioned {
			relations = append(relations, t.OID)
		}
	}
	if c.stamps, err = readStamps(ctx, c.SourceConn, relations); err != nil {
		return err
	}
	if err := c.preloadTables(ctx, c.unlogged); err != nil {
		return err
	}
	if err := c.largeObjects.preload(ctx); err != nil {
		return err
	}
	return c.Analyze(ctx)
}

// Reserve locks the unlogged tables in the target's transaction, so that a writer who has
// turned to the target waits for Carry and is not overwritten by it.
func (c *Cargo) Reserve(ctx context.Context, target pgx.Tx) error {
	if len(c.unlogged) == 0 {
		return nil
	}
	defer c.Observer.WaitIfSlow("a lock on the target's unlogged tables")()
	return pg.Script(ctx, target.Conn(), "LOCK TABLE "+pg.List(c.unlogged, (*table).Only))
}

// Carry completes the target, with the tables in its transaction. quiet says that every session which may have
// written on the source has ended. It returns the extensions' tables that it changed, by their OIDs on the target.
func (c *Cargo) Carry(ctx context.Context, target pgx.Tx, quiet bool) (changed []uint32, err error) {
	defer c.Observer.WaitIfSlow("unlogged tables and large objects are being carried over")()
	unchanged := map[uint32]bool{}
	if quiet {
		if unchanged, err = c.stamps.stillHold(ctx, c.SourceConn); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(largeObjectCatalogs, func(oid uint32) bool { return !unchanged[oid] }) {
		if err := c.largeObjects.update(ctx); err != nil {
			return nil, err
		}
	}
	due := slices.DeleteFunc(c.tables(), func(t *table) bool { return unchanged[t.OID] || t.settled })
	if err := c.claim(ctx, due); err != nil {
		return nil, err
	}
	for _, t := range due {
		differed, err := c.equalize(ctx, t, c.SourceConn, target.Conn())
		if err != nil {
			return nil, err
		}
		if differed && t.extension != "" {
			changed = append(changed, t.pair.Target.OID)
			err = announce(ctx, target, t)
		}
		if err != nil {
			return nil, err
		}
	}
	return changed, c.carrySequences(ctx, target)
}

// Analyze gives planner statistics to the tables that have been written.
func (c *Cargo) Analyze(ctx context.Context) error {
	tables := slices.Sorted(maps.Keys(c.unanalyzed))
	clear(c.unanalyzed)
	return pg.Analyze(ctx, c.TargetConn, tables)
}

// Carried names it all, for people.
func (c *Cargo) Carried() (carried []string) {
	for _, t := range c.tables() {
		if !t.settled {
			carried = append(carried, t.String())
		}
	}
	switch count := c.largeObjects.count; count {
	case 0:
		return carried
	case 1:
		return append(carried, "1 large object")
	default:
		return append(carried, fmt.Sprintf("%d large objects", count))
	}
}

// Strangers counts the large objects that only the target has, and that stay.
func (c *Cargo) Strangers() int { return c.largeObjects.strangers }

// Load is about how much has to be compared inside the fence, if all of it is written meanwhile.
type Load struct {
	Bytes        int64
	LargeObjects int
	// Provable says that the source can show what has not been.
	Provable bool
}

// Weigh estimates the load.
func (c *Cargo) Weigh(ctx context.Context) (Load, error) {
	stamps, err := readStamps(ctx, c.SourceConn, largeObjectCatalogs)
	if err != nil {
		return Load{}, err
	}
	load := Load{LargeObjects: c.largeObjects.count, Provable: len(stamps) > 0}
	err = c.SourceConn.QueryRow(ctx, "SELECT pg_relation_size('pg_largeobject')").Scan(&load.Bytes)
	for _, t := range c.tables() {
		load.Bytes += t.Bytes
	}
	return load, err
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
