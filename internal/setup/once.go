package setup

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
)

// OnePlan is how to copy the source once.
type OnePlan struct {
	*Findings
	*dump.Plan
	// Dumped is the source's schema, if that is to be copied.
	Dumped *schema.Dump
}

// PlanOnce makes the checks for a copy with no stream, and plans it. It changes nothing.
func (s *Setup) PlanOnce(ctx context.Context, source, target *pgx.Conn) (*OnePlan, error) {
	defer s.closeReader()
	request := s.request(source, target)
	request.Once = true
	checked, err := preflight(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := problem.Blocked(checked.Blockers...); err != nil {
		return nil, err
	}
	one := &OnePlan{Findings: checked, Plan: &dump.Plan{}}
	if checked.Scope == nil {
		return one, nil
	}
	checked.Scope.Refreshes = true
	if one.Plan, err = s.plan(ctx, source, checked); err != nil {
		return nil, err
	}
	one.Dumped, err = s.reader.ReadWithin(ctx, source, checked.Scope)
	return one, err
}

func (c *checker) onceChecks() []check {
	c.OwnsPublication = true
	return []check{
		c.checkVersions, c.checkDistinct, c.checkServers, c.takeInventory, c.takeUnlogged, c.checkDirection, c.checkFilter,
		c.checkSourceTables, c.checkTargetTables, c.checkTriggers, c.checkSequences, c.checkSchemaCopy, c.checkRoles, c.checkUnkept,
	}
}

// takeUnlogged makes all tables alike: without a stream, none needs a key or the WAL.
func (c *checker) takeUnlogged(context.Context) error {
	inv := c.Inventory
	for _, table := range inv.Tables {
		table.Keyless = false
	}
	carried := inv.Carried()
	if c.source.standby {
		for _, table := range carried {
			c.warn("table "+table.Name.String(), "is unlogged, so a standby has none of its rows, and it stays empty", "to have them, point --source at the primary")
		}
		inv.Sequences = slices.DeleteFunc(inv.Sequences, func(s *catalog.Sequence) bool { return s.Unlogged })
		return nil
	}
	for _, table := range inv.Narrowed()[len(inv.Tables):] {
		throughRoot := slices.ContainsFunc(inv.Tables, func(root *catalog.SentTable) bool { return slices.Contains(table.Ancestors, root.OID) })
		if slices.Contains(carried, table.Table) && !throughRoot {
			table.Everything = true
			inv.Tables = append(inv.Tables, table)
		}
	}
	inv.Unlogged = nil
	return nil
}

// checkTriggers asks for replica mode only if the target's tables have triggers or foreign keys already. New ones get theirs after their rows.
func (c *checker) checkTriggers(ctx context.Context) error {
	var oids []uint32
	for _, table := range c.Inventory.Tables {
		if target := c.Inventory.TargetTables[table.Name]; target != nil {
			oids = append(oids, target.OID)
		}
	}
	var triggered bool
	err := c.Target.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = ANY ($1))", oids).Scan(&triggered)
	if !triggered || err != nil {
		return err
	}
	return c.checkReplicaMode(ctx)
}

// filledTarget is the one blocker for all the tables that hold rows.
func filledTarget(names []string) *problem.Problem {
	return &problem.Problem{
		Object: "the target", Cause: "already holds rows in " + pg.Some(names),
		Fix: "see that --target is the right database; to go on after an interrupted clone, or to renew one, add --copy reconcile, which replaces those rows",
	}
}
