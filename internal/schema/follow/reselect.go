package follow

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// Reselection replaces what a subscription replicates. No worker may be running.
//
// It only lets go of what is no longer chosen, and takes up again what was let go. The follower then finds the
// new tables and the changed filters, as it would after a change to the source's schema.
type Reselection struct {
	Source, Target *pgx.Conn
	Store          origin.Store
	Observer       *telemetry.Observer
	Sub            *origin.Subscription
	Choice         origin.Choice
	// Inventory is that of the new choice.
	Inventory   *catalog.Inventory
	AlterTarget bool
}

// Run can be repeated. If it is cut short and the old choice is kept, the tables that it has unpublished come back with a repair.
func (r Reselection) Run(ctx context.Context) error {
	stored, err := loadShapes(ctx, r.Target, r.Store)
	if err != nil {
		return err
	}
	leaving, returning := r.sort(stored)
	if r.Sub.OwnsPublications {
		for _, was := range leaving {
			if err := r.Store.Objects().Withdraw(ctx, r.Target, was.OID); err != nil {
				return err
			}
		}
		tables := slices.DeleteFunc(slices.Clone(leaving), func(was *shape) bool { return was.Kind != table })
		if err := catalog.Unpublish(ctx, r.Source, r.Sub.Publications, oidsOf(tables), r.Observer); err != nil {
			return problem.Explain(err, "the tables that are left out", "cannot be unpublished", "the source's role must own the publication")
		}
	}
	return pgx.BeginFunc(ctx, r.Target, func(tx pgx.Tx) error {
		for _, was := range leaving {
			if err := r.letGo(ctx, tx, was); err != nil {
				return err
			}
		}
		for i, was := range returning {
			returning[i] = revived(was, r.attachedOnTarget(was.Name))
		}
		if err := saveShapes(ctx, tx, r.Store, returning, nil); err != nil {
			return err
		}
		// Until the follower has looked, whoever waits must not take the absence of the new tables for readiness.
		if err := r.Store.Reports().ForgetReadings(ctx, tx); err != nil {
			return err
		}
		return r.Store.SetChoice(ctx, tx, r.Choice)
	})
}

// sort goes by the present names. So unless the patterns have changed, it leaves alone a table that was renamed out of them.
func (r Reselection) sort(stored shapes) (leaving, returning []*shape) {
	if r.Sub.SelectsLike(r.Choice) {
		return nil, nil
	}
	chosen := map[uint32]bool{}
	for oid, found := range r.Inventory.SourceTables {
		if r.Inventory.Selects(found) {
			for _, kin := range slices.Concat(stored.lineage(oid), found.Ancestors) {
				chosen[kin] = true
			}
		}
	}
	for _, found := range r.Inventory.Sequences {
		chosen[found.OID] = true
	}
	for _, was := range stored.sorted("") {
		dropped := was.Kind == table && r.Inventory.SourceTables[was.OID] == nil
		switch {
		case was.Kind == enum || dropped:
		case was.Deselected && chosen[was.OID]:
			returning = append(returning, was)
		case !was.Dropped && !chosen[was.OID]:
			leaving = append(leaving, was)
		}
	}
	return leaving, returning
}

func (r Reselection) attachedOnTarget(name pg.Name) bool {
	target := r.Inventory.TargetTables[name]
	return target != nil && len(target.Ancestors) > 0
}

// letGo keeps a table's shape, from which it can be followed again if it is chosen once more.
func (r Reselection) letGo(ctx context.Context, tx pgx.Tx, was *shape) error {
	if err := r.Store.Objects().Occupy(ctx, tx, []uint32{was.OID}); err != nil {
		return err
	}
	if err := r.Store.Objects().Unregister(ctx, tx, was.OID); err != nil {
		return err
	}
	if was.Kind == sequence {
		return saveShapes(ctx, tx, r.Store, nil, []*shape{was})
	}
	r.Observer.Log.Info("no longer replicating a table, which the target keeps", "table", was.Name)
	if target := r.Inventory.TargetTables[was.Name]; target != nil && r.AlterTarget {
		if err := pg.Script(ctx, r.Target, dropForeignKeys(target.OID).sql); err != nil {
			return err
		}
	}
	next := *was
	next.Dropped, next.Gone, next.Deselected, next.StepsOutdated = true, true, true, false
	return saveShapes(ctx, tx, r.Store, []*shape{&next}, nil)
}
