package clone

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/cargo"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// surveyCargo finds the large objects and the extensions' rows, and fails if the check says that some cannot be copied.
func (c *cloner) surveyCargo(ctx context.Context, check func(*cargo.Cargo, context.Context) ([]*problem.Problem, error)) (err error) {
	sub := &origin.Subscription{Definition: c.plan.Subscription.Definition}
	// Unlogged tables are copied as any other.
	inventory := &catalog.Inventory{Selection: c.plan.Inventory.Selection}
	c.cargo, err = cargo.Survey(ctx, cargo.Config{
		Link: c.Link, SourceConn: c.source, TargetConn: c.target, Sub: sub, Inventory: inventory, Filter: c.Filter(), Once: true, Renews: c.Reconcile,
	})
	if err != nil {
		return err
	}
	blockers, err := check(c.cargo, ctx)
	if err != nil {
		return err
	}
	return problem.Blocked(blockers...)
}

func (c *cloner) carry(ctx context.Context, snapshot *slot.CopyPoint) error {
	carrier, err := c.writing.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(carrier)
	if err := snapshot.Begin(ctx, c.source); err != nil {
		return err
	}
	err = pgx.BeginFunc(ctx, carrier, func(tx pgx.Tx) error {
		_, err := c.cargo.Carry(ctx, tx, false)
		return err
	})
	if err != nil {
		return err
	}
	if err := pg.Script(ctx, c.source, "COMMIT"); err != nil {
		return err
	}
	return c.cargo.Analyze(ctx)
}

// sequencesPerScript keeps a transaction within the lock table.
const sequencesPerScript = 250

// copySequences reads them after the snapshot was taken, so that they are ahead of its rows.
func (c *cloner) copySequences(ctx context.Context) error {
	inv := c.plan.Inventory
	values, err := catalog.SequenceValues(ctx, c.source, inv.Sequences)
	if err != nil {
		return problem.Explain(err, "the source's sequences", "cannot be read", "grant this role SELECT on each, or leave it out")
	}
	for some := range slices.Chunk(inv.Sequences, sequencesPerScript) {
		var script strings.Builder
		for _, sequence := range some {
			value, exists := values[sequence.Name]
			if !exists {
				return errSchemaChanged
			}
			script.WriteString(setSQL(sequence, value, inv.TargetSequences[sequence.Name] != nil))
		}
		if err := pg.Script(ctx, c.target, script.String()); err != nil {
			return problem.Explain(err, "the target's sequences", "cannot be set", "remove the cause there")
		}
	}
	return nil
}

// setSQL moves a sequence that the target had before only forward. A cycle has no such direction.
func setSQL(sequence *catalog.Sequence, to catalog.SequenceValue, existed bool) string {
	name := sequence.Name.Quoted()
	sql := fmt.Sprintf("SELECT pg_catalog.setval(%s, '%d', %t)", pg.Literal(name), to.Last, to.Called)
	if existed && !sequence.Cycle {
		sql += fmt.Sprintf(" FROM %s WHERE ((%d::numeric - last_value) * %d, %t) > (0, is_called)", name, to.Last, sequence.Increment, to.Called)
	}
	return sql + ";"
}
