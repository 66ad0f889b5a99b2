package clone

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/roles"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/drift"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/setup"
	"github.com/pgratchet/pgratchet/origin"
)

func (c *cloner) makeRoles(ctx context.Context) error {
	if !c.Roles {
		return nil
	}
	exclusions, err := schema.ParseExclusions(c.ExcludeObjects)
	if err != nil {
		return err
	}
	server, err := roles.Read(ctx, c.source)
	if err != nil {
		return err
	}
	maker := roles.Maker{Source: server, Excluded: exclusions.Role}
	err = pgx.BeginFunc(ctx, c.target, func(tx pgx.Tx) error { return maker.Make(ctx, tx) })
	for _, name := range maker.Made {
		c.Observer.Log.Info("made a role on the target", "role", name)
	}
	c.Warn(&setup.Findings{Warnings: maker.Unmet}, &dump.Plan{})
	return err
}

// inStages returns those of some steps that are in the stages, in their order.
func inStages(steps []origin.Step, stages ...origin.Stage) (found []origin.Step) {
	for _, stage := range stages {
		found = append(found, slices.DeleteFunc(slices.Clone(steps), func(step origin.Step) bool { return step.Stage != stage })...)
	}
	return found
}

func (c *cloner) stepsByTable() map[uint32][]origin.Step {
	steps := map[uint32][]origin.Step{}
	for _, step := range inStages(c.plan.Steps, origin.StageConstraints, origin.StageIndexes, origin.StageAttachments) {
		steps[step.Table] = append(steps[step.Table], step)
	}
	return steps
}

func (c *cloner) runSteps(ctx context.Context, tx pgx.Tx, steps []origin.Step) error {
	_, err := dump.Runner{Log: c.Observer.Log, NoACL: c.NoACL}.Run(ctx, tx, steps)
	return err
}

func (c *cloner) commit(ctx context.Context, work func(pgx.Tx) error) error {
	return c.builders.Use(ctx, func(conn *pgx.Conn) error { return pgx.BeginFunc(ctx, conn, work) })
}

func (c *cloner) commitStep(ctx context.Context, step origin.Step) error {
	return c.commit(ctx, func(tx pgx.Tx) error { return c.runSteps(ctx, tx, []origin.Step{step}) })
}

// runStage runs a stage's steps in order, in as few transactions as the lock table allows.
func (c *cloner) runStage(ctx context.Context, stage origin.Stage) error {
	fit, err := dump.StepsThatFit(ctx, c.target)
	if err != nil {
		return err
	}
	for steps := range slices.Chunk(inStages(c.plan.Steps, stage), fit) {
		if err := c.commit(ctx, func(tx pgx.Tx) error { return c.runSteps(ctx, tx, steps) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *cloner) createTables(ctx context.Context) error { return c.runStage(ctx, origin.StageTables) }

// build gives a table its indexes, side by side if it is large, and its statistics.
func (c *cloner) build(ctx context.Context, t *table) error {
	rest := t.steps
	if t.isLarge() {
		if err := dump.BuildInParallel(ctx, inStages(rest, origin.StageConstraints, origin.StageIndexes), c.commitStep); err != nil {
			return err
		}
		rest = inStages(rest, origin.StageAttachments)
	}
	err := c.commit(ctx, func(tx pgx.Tx) error {
		if err := c.runSteps(ctx, tx, rest); err != nil {
			return err
		}
		return rowcopy.Analyze(ctx, tx, t.Target.Name, c.Observer.Log)
	})
	t.steps = nil
	c.tracker.advance(t, origin.Ready)
	return err
}

// link makes what needs every table. Foreign keys are validated side by side, and views, which may read each other, are filled in order.
func (c *cloner) link(ctx context.Context) error {
	c.tracker.begin(origin.PhaseFinishing, c.tables)
	if err := c.runStage(ctx, origin.StageLinks); err != nil {
		return err
	}
	var views []origin.Step
	scans, scanCtx := errgroup.WithContext(ctx)
	for _, step := range inStages(c.plan.Steps, origin.StageScans) {
		if len(step.Makes) == 0 {
			views = append(views, step)
			continue
		}
		scans.Go(func() error { return pg.RetryYielded(scanCtx, func() error { return c.commitStep(scanCtx, step) }) })
	}
	if err := scans.Wait(); err != nil {
		return err
	}
	for _, step := range views {
		if err := c.commitStep(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// completeSchema compares the target with the schema that was dumped, makes what no step has, and returns what still differs.
func (c *cloner) completeSchema(ctx context.Context) (drift.Result, error) {
	if c.plan.Dumped == nil {
		return drift.Result{}, nil
	}
	found, err := c.findDrift(ctx)
	if err != nil {
		return found, err
	}
	closed := false
	for _, d := range found.Drift {
		sql := c.closingSQL(d)
		if sql == "" {
			continue
		}
		err := c.commit(ctx, func(tx pgx.Tx) error { return pg.Script(ctx, tx.Conn(), "SET LOCAL check_function_bodies = off;"+sql) })
		if problem.Transient(err) {
			return found, err
		}
		closed = closed || err == nil
	}
	if !closed {
		return found, nil
	}
	return c.findDrift(ctx)
}

// closingSQL changes what the target has only in a clone that is being renewed.
func (c *cloner) closingSQL(d drift.Drift) string {
	switch {
	case d.Source == nil || (d.Target != nil && !c.Reconcile):
		return ""
	case d.Target == nil && d.Source.Secret():
		return d.Source.SQL
	}
	return d.SQL
}

func (c *cloner) findDrift(ctx context.Context) (found drift.Result, err error) {
	request := drift.Request{Inventory: c.plan.Inventory, AllSelected: true, Options: dump.Options{NoOwner: c.NoOwner, NoACL: c.NoACL}}
	if request.Exclusions, err = schema.ParseExclusions(c.ExcludeObjects); err != nil {
		return found, err
	}
	if request.Tools, err = drift.FindTools(ctx, c.PGBin, c.source, c.target); err != nil {
		return found, err
	}
	var publishes bool
	if err := c.source.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_publication WHERE oid NOT IN ("+catalog.OwnPublicationsSQL+"))").Scan(&publishes); err != nil {
		return found, err
	}
	// A plan's dump has no publications.
	if request.Tools == c.plan.Tools && !publishes {
		request.Dumped = c.plan.Dumped
	}
	if err := pg.Script(ctx, c.target, "SET search_path = pg_catalog"); err != nil {
		return found, err
	}
	request.Source, request.Target = drift.Side{Endpoint: c.Source, Conn: c.source}, drift.Side{Endpoint: c.Target, Conn: c.target}
	return drift.Find(ctx, request)
}
