package compare

import (
	"context"
	"maps"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

func (o Options) filter() catalog.Filter {
	return catalog.Filter{Where: o.Where, ExcludeColumns: o.ExcludeColumns}
}

// wholeFilter adds the options' filter to that of the subscription, if there is one.
func (c *comparison) wholeFilter(ctx context.Context) catalog.Filter {
	whole := catalog.FilterOf(ctx)
	whole.Where, whole.ExcludeColumns = slices.Concat(whole.Where, c.Where), slices.Concat(whole.ExcludeColumns, c.ExcludeColumns)
	return whole
}

// narrow leaves out rows and columns. A subscription's condition holds for the source alone, so that a row
// which should have stayed behind shows. That of the options holds for both sides.
func (c *comparison) narrow(ctx context.Context, chosen *choice) (err error) {
	if err := c.wholeFilter(ctx).Narrow(ctx, c.source.conn, chosen.Tables); err != nil {
		return err
	}
	var sources, targets []uint32
	for _, table := range chosen.Tables {
		sources = append(sources, table.OID)
		if target := chosen.TargetTables[table.Name]; target != nil {
			targets = append(targets, target.OID)
		}
	}
	if chosen.ignored, err = c.filter().Resolve(ctx, c.source.conn, sources); err != nil {
		return err
	}
	if chosen.ignoredOnTarget, err = c.filter().Resolve(ctx, c.target.conn, targets); err != nil {
		return err
	}
	narrowings := slices.AppendSeq(slices.Collect(maps.Values(chosen.ignored)), maps.Values(chosen.ignoredOnTarget))
	if unmatched := c.filter().Unmatched(narrowings); len(unmatched) > 0 && c.Only == nil {
		return invalid(unmatched[0])
	}
	for _, table := range chosen.Tables {
		if err := c.addCondition(ctx, table, chosen.TargetTables[table.Name], chosen.ignored[table.OID].Condition); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) addCondition(ctx context.Context, source *catalog.SentTable, target *catalog.Table, condition string) error {
	if condition == "" || target == nil {
		return nil
	}
	if source.Published {
		source.RowFilter = pg.And(source.RowFilter, condition)
	}
	if err := c.source.requireCondition(ctx, source.Table, condition); err != nil {
		return err
	}
	return c.target.requireCondition(ctx, target, condition)
}

func (s side) requireCondition(ctx context.Context, table *catalog.Table, condition string) error {
	refusal, err := table.TryCondition(ctx, s.conn, condition)
	if refusal == nil {
		return err
	}
	return invalid(&problem.Problem{
		Object: "the condition for table " + table.Name.String(), Cause: "is refused by " + s.endpoint.String(), Err: refusal, Fix: catalog.ConditionFix,
	})
}
