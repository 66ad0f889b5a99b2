package setup

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/schema/follow"
	"github.com/pgratchet/pgratchet/origin"
)

func (s *Setup) reselects(sub *origin.Subscription) bool {
	return s.Reselect && sub != nil && !s.Equal(sub.Choice)
}

// reselect replaces what a subscription replicates, if the new choice passes the checks.
func (s *Setup) reselect(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription) error {
	checked, err := s.requireNoBlocker(ctx, source, target, sub)
	if err != nil {
		return err
	}
	s.Warn(checked, &dump.Plan{})
	s.Observer.Log.Info("taking the new selection")
	err = follow.Reselection{
		Source: source, Target: target, Store: s.Store, Observer: s.Observer, Sub: sub, Choice: s.Choice, Inventory: checked.Inventory, AlterTarget: s.CreateSchema,
	}.Run(ctx)
	sub.Choice = s.Choice
	return err
}

// reselectionChecks leave to the run what it finds out about any new table, such as what the target lacks.
func (c *checker) reselectionChecks() []check {
	return []check{c.checkVersions, c.checkReselectable, c.checkServers, c.takeInventory, c.checkFilter, c.checkSourceTables, c.checkChanges, c.checkUnkept}
}

func (c *checker) checkReselectable(ctx context.Context) (err error) {
	object := "subscription " + c.Link.Name
	switch {
	case !c.started():
		return c.refuse(&problem.Problem{Object: object, Cause: "has not finished its set-up", Fix: "let a run with the old selection begin its copy first, or `pgratchet drop` it"}, nil)
	case c.Stored.Cutover != nil:
		return c.refuse(&problem.Problem{Object: object, Cause: "is being cut over", Fix: "run `pgratchet cutover --abort` first"}, nil)
	}
	c.OwnsPublication = c.Stored.OwnsPublications
	c.formerly, err = catalog.ReadSelection(ctx, c.Source, c.Stored.Include, c.Stored.Exclude)
	return err
}

// isNew reports whether a table has yet to become part of the subscription.
func (c *checker) isNew(table *catalog.Table) bool {
	return !c.started() || (c.Reselect && !c.formerly.Selects(c.Inventory.NamesOf(table)...))
}

// checkChanges names what a new selection takes away, and what it lets through.
func (c *checker) checkChanges(ctx context.Context) error {
	taken, err := c.Link.Store.Objects().TablesOfOthers(ctx, c.Target)
	if err != nil {
		return err
	}
	var leaving []string
	for _, table := range c.Inventory.SourceTables {
		switch selected := c.Inventory.Selects(table); {
		case selected && taken[table.Name] != "":
			c.blockTaken(table.Name, taken[table.Name])
		case !selected && !c.isNew(table):
			leaving = append(leaving, table.Name.String())
		}
	}
	if c.Scope, err = dump.NewScope(ctx, c.Source, c.Inventory, c.OwnsPublication); err != nil {
		return err
	}
	const whole = "if that is not intended, give every --include, --exclude, --where and --exclude-column that is to hold"
	if len(leaving) > 0 {
		c.warn("table "+pg.Some(leaving), "is no longer replicated; the target keeps its rows, but no foreign key to or from it", whole)
	}
	for _, text := range slices.Concat(c.Stored.Where, c.Stored.ExcludeColumns) {
		if !slices.Contains(slices.Concat(c.Where, c.ExcludeColumns), text) {
			c.warn("the filter "+pg.Literal(text), "is taken off, so what it kept from the target may now be copied", whole)
		}
	}
	if !c.added().Filter().Empty() {
		c.warn("what the new filter leaves out", "stays readable in the target's materialized views, planner statistics and dead rows",
			"if that matters, once `pgratchet wait` has returned, refresh those views on the target and run VACUUM (FULL, ANALYZE) there")
	}
	return nil
}
