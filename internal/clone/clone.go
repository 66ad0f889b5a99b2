package clone

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/cargo"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/schema/drift"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/setup"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// attempts is how many snapshots are tried.
const attempts = 5

// Config is what a clone needs.
type Config struct {
	*setup.Setup
	// CopyRate is the most bytes to send in a second, or zero.
	CopyRate int64
	// Progress is called about once a second.
	Progress func(origin.Phase, origin.Progress)
}

// Report is what was copied, and what of the schema the target still lacks.
type Report struct {
	Tables, Sequences int
	Rows              int64
	Carried           []string
	drift.Result
}

// cloner is one call of Run.
type cloner struct {
	Config
	source, target *pgx.Conn
	plan           *setup.OnePlan
	// fingerprint is that of the schema which the plan is for.
	fingerprinter dump.Fingerprint
	fingerprint   int64
	// writing is the target in replica mode, if the role may set that.
	writing  *pg.Endpoint
	builders *pg.Pool
	tables   []*table
	cargo    *cargo.Cargo
	tracker  tracker
	// begun says that the target may have been changed.
	begun bool
}

// Run copies the source into the target.
func Run(ctx context.Context, config Config) (report *Report, err error) {
	c := &cloner{Config: config}
	defer c.tellProgress(ctx)()
	err = c.Connected(ctx, func(source, target *pgx.Conn) (err error) {
		c.source, c.target = source, target
		report, err = c.run(ctx)
		return err
	})
	if err == nil || !c.begun {
		return report, err
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return nil, errors.Join(err, &problem.Problem{
		Object: "the clone", Cause: "is not complete, so the target must not be used yet",
		Fix: "run the same command with --copy reconcile; it keeps the tables, and copies their rows again under a new snapshot",
	})
}

func (c *cloner) run(ctx context.Context) (*Report, error) {
	if err := c.standAlone(ctx); err != nil {
		return nil, err
	}
	snapshot, err := c.planUnderSnapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	c.Warn(c.plan.Findings, c.plan.Plan)
	if err := c.surveyCargo(ctx, (*cargo.Cargo).Foresee); err != nil {
		return nil, err
	}
	if err := c.enterReplicaMode(ctx); err != nil {
		return nil, err
	}
	c.builders = pg.NewPool(c.writing, c.IndexJobs)
	defer c.builders.Close()
	c.begun = true
	for _, step := range []func(context.Context) error{
		c.makeRoles, c.createTables, c.pairTables,
		func(ctx context.Context) error { return c.surveyCargo(ctx, (*cargo.Cargo).Check) },
		func(ctx context.Context) error { return c.fill(ctx, snapshot) },
		c.link,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return c.conclude(ctx)
}

// standAlone keeps two clones from each copying every row into one table.
func (c *cloner) standAlone(ctx context.Context) error {
	taken := &problem.Problem{Object: "the target", Cause: "is being filled by another clone", Fix: "let that one finish, or end it"}
	return origin.AwaitLock(ctx, func() (locked bool, err error) {
		err = c.target.QueryRow(ctx, "SELECT pg_catalog.pg_try_advisory_lock(pg_catalog.hashtextextended('pgratchet clone', 0))").Scan(&locked)
		return locked, err
	}, taken)
}

var errSchemaChanged = errors.New("the source's schema has changed since the clone was planned")

// planUnderSnapshot returns a snapshot that has the schema of the plan.
func (c *cloner) planUnderSnapshot(ctx context.Context) (_ *slot.CopyPoint, err error) {
	for range attempts {
		if c.fingerprint, err = c.fingerprinter.Read(ctx, c.source); err != nil {
			return nil, err
		}
		if c.plan, err = c.PlanOnce(ctx, c.source, c.target); err != nil {
			return nil, err
		}
		snapshot, err := c.takeSnapshot(ctx)
		if !errors.Is(err, errSchemaChanged) {
			return snapshot, err
		}
	}
	return nil, &problem.Problem{
		Object: "the source's schema", Cause: fmt.Sprintf("changed during each of %d attempts to read it", attempts),
		Fix: "try again at a calmer time, or use `pgratchet run`, which follows changes",
	}
}

func (c *cloner) takeSnapshot(ctx context.Context) (*slot.CopyPoint, error) {
	snapshot, err := slot.TakeSnapshot(ctx, c.Source)
	if err != nil {
		return nil, err
	}
	now, err := c.fingerprinter.Read(ctx, c.source)
	if err == nil && now != c.fingerprint {
		err = errSchemaChanged
	}
	if err != nil {
		snapshot.Close()
		return nil, err
	}
	return snapshot, nil
}

func (c *cloner) enterReplicaMode(ctx context.Context) error {
	if err := pg.TryReplicationRole(ctx, c.target, "replica"); err != nil {
		return err
	}
	var entered bool
	err := c.target.QueryRow(ctx, "SELECT pg_catalog.current_setting('session_replication_role') = 'replica'").Scan(&entered)
	if c.writing = c.Target.WithSetup(rowcopy.WriterSettings); entered {
		c.writing = c.writing.WithSetup(pg.AsReplica)
	}
	return err
}

// fill copies under one snapshot after another until one has served for everything. It closes them.
func (c *cloner) fill(ctx context.Context, snapshot *slot.CopyPoint) error {
	c.tracker.begin(origin.PhaseCopying, c.tables)
	c.Observer.Log.Info("copying", "tables", len(c.tables), "sequences", len(c.plan.Inventory.Sequences))
	for attempt := 1; ; attempt++ {
		builds, buildCtx := errgroup.WithContext(ctx)
		failure := c.copyAll(buildCtx, snapshot, builds)
		snapshot.Close()
		if failure != nil && !errors.Is(failure, rowcopy.ErrStale) {
			builds.Go(func() error { return failure })
		}
		if err := builds.Wait(); err != nil || failure == nil {
			return err
		}
		if attempt == attempts {
			return &problem.Problem{
				Object: "the source", Cause: fmt.Sprintf("had a table truncated or rewritten during each of %d attempts", attempts), Err: failure,
				Fix: "leave that table out with --exclude, or use `pgratchet run`",
			}
		}
		c.Observer.Log.Warn("copying every row again, under a new snapshot", "because", failure)
		var err error
		if snapshot, err = c.takeSnapshot(ctx); err != nil {
			return err
		}
	}
}

func (c *cloner) conclude(ctx context.Context) (report *Report, err error) {
	report = &Report{Tables: len(c.tables), Sequences: len(c.plan.Inventory.Sequences), Carried: c.cargo.Carried()}
	c.nameLeftovers()
	_, progress := c.tracker.read()
	report.Rows = progress.RowsCopied
	if report.Result, err = c.completeSchema(ctx); err != nil {
		return nil, err
	}
	// The copy's commits did not wait for the disk. This one does, for all of them.
	_, err = slot.SendMarker(ctx, c.target)
	return report, err
}

// nameLeftovers tells what a renewal has kept. With no state, what the source has dropped looks like the target's own.
func (c *cloner) nameLeftovers() {
	if !c.Reconcile {
		return
	}
	inv := c.plan.Inventory
	onSource := catalog.ByName(slices.Collect(maps.Values(inv.SourceTables)))
	var names []string
	for name := range inv.TargetTables {
		if onSource[name] == nil && inv.Selection.Selects(name) {
			names = append(names, name.String())
		}
	}
	if slices.Sort(names); len(names) > 0 {
		c.Observer.Log.Warn("kept tables that only the target has", "tables", pg.Some(names))
	}
	if count := c.cargo.Strangers(); count > 0 {
		c.Observer.Log.Warn("kept large objects that only the target has; vacuumlo removes those that no row refers to", "count", count)
	}
}
