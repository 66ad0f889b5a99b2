package follow

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/origin"
)

func addressesOf(relations []*shape) []dump.Address {
	addresses := make([]dump.Address, len(relations))
	for i, s := range relations {
		addresses[i] = dump.Relation(s.OID)
	}
	return addresses
}

// plan returns the steps that create the wanted objects, with all that they need.
func (l *look) plan(ctx context.Context, wanted []dump.Address) (steps []origin.Step, err error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	f := l.follower
	if f.tools == "" {
		if f.tools, err = dump.FindTools(ctx, l.PGBin, pg.Major(l.source), pg.Major(l.target)); err != nil {
			return nil, err
		}
	}
	defer l.Observer.WaitIfSlow("new tables and types are being dumped")()
	exclusions, err := schema.ParseExclusions(l.Definition.ExcludeObjects)
	if err != nil {
		return nil, err
	}
	options := dump.Options{Tools: f.tools, NoOwner: l.Definition.NoOwner, NoACL: l.Definition.NoACL, Exclusions: exclusions}
	steps, err = dump.PlanAdditions(ctx, l.Source, l.source, options, l.additions(wanted))
	if err != nil {
		return nil, f.retryIfChanged(ctx, l.version, err)
	}
	return steps, nil
}

func (l *look) additions(wanted []dump.Address) dump.Additions {
	isWanted, replicated := setOf(wanted), map[uint32]uint32{}
	for oid, found := range l.SourceTables {
		for _, holder := range append([]uint32{oid}, found.Ancestors...) {
			if l.objects[holder] != nil || l.newTables[holder] != nil {
				replicated[oid] = holder
			}
		}
	}
	onTarget := map[pg.Name]bool{}
	for _, was := range l.allStored {
		onTarget[was.Name] = onTarget[was.Name] || (was.Kind != enum && !l.scope[was.OID])
	}
	return dump.Additions{
		Wanted: wanted, Replicated: replicated, Sent: l.narrowed(),
		OnTarget: func(name pg.Name) bool {
			return onTarget[name] || l.onTarget(table, name) || l.onTarget(sequence, name)
		},
		// A foreign key to a table that is yet to come is planned with that table.
		Selected: func(oid uint32) bool {
			was := l.allStored.relation(oid)
			return (was != nil && !was.Deselected) || isWanted[dump.Relation(oid)]
		},
	}
}

// create stores steps with the shapes that they make, and runs those that come before any row.
// The first of them share that transaction, so that a failure usually leaves nothing.
func (l *look) create(ctx context.Context, steps []origin.Step, made []*shape) error {
	// What the steps would make under a new name, the target may have under an old one.
	if slices.ContainsFunc(steps, func(step origin.Step) bool { return step.Prerequisite }) {
		if err := l.follower.converger.Prepare(ctx, false); err != nil {
			return err
		}
	}
	var left bool
	err := pgx.BeginFunc(ctx, l.target, func(tx pgx.Tx) (err error) {
		if err := l.Store.Steps().Save(ctx, tx, steps); err != nil {
			return err
		}
		if err := saveShapes(ctx, tx, l.Store, made, nil); err != nil {
			return err
		}
		left, err = l.follower.createSome(ctx, tx)
		return err
	})
	if err != nil {
		return l.follower.retryIfChanged(ctx, l.version, err)
	}
	l.follower.showShapes(made, nil)
	if !left {
		return nil
	}
	return l.follower.createLeftovers(ctx)
}

// createLeftovers runs all stored steps that come before any row. No look may come before it: it would miss their tables.
func (f *Follower) createLeftovers(ctx context.Context) error {
	for left := true; left; {
		err := pg.RetryYielded(ctx, func() error {
			return pgx.BeginFunc(ctx, f.target, func(tx pgx.Tx) (err error) {
				left, err = f.createSome(ctx, tx)
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// createSome runs as many of them as one transaction may, and reports whether any are left.
func (f *Follower) createSome(ctx context.Context, tx pgx.Tx) (left bool, err error) {
	steps, err := f.steps().Pending(ctx, tx, 0, origin.StageTables)
	if err != nil || len(steps) == 0 {
		return false, err
	}
	// Another subscription may be creating the same types and functions.
	if err := origin.LockSchema(ctx, tx); err != nil {
		return false, err
	}
	// Apply could queue behind a step that waits for a table which is already there.
	if err := pg.Script(ctx, f.target, lockTimeoutSQL); err != nil {
		return false, err
	}
	fit, err := dump.StepsThatFit(ctx, tx)
	if err != nil {
		return false, err
	}
	count := min(len(steps), fit)
	return count < len(steps), f.steps().Run(ctx, tx, steps[:count])
}
