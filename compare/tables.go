package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/compare/internal/rowdiff"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
)

// staleRetries is how often stale tables are compared again under new snapshots.
const staleRetries = 3

func (c *comparison) compareTables(ctx context.Context, chosen *choice) ([]Table, error) {
	storage, err := rowdiff.ReadStorage(ctx, c.target.conn)
	if err != nil {
		return nil, err
	}
	jobs := rowdiff.NewJobs(c.source.endpoint, c.target.endpoint, c.Jobs, c.RowsPerSecond)
	defer jobs.Close()
	comparer := rowdiff.Comparer{
		Jobs: jobs, Storage: storage, MaxRows: c.MaxRows, SourceSnapshot: c.SourceSnapshot, TargetSnapshot: c.TargetSnapshot,
	}
	if c.SourceSnapshot != "" && c.TargetSnapshot != "" {
		return c.compareChosen(ctx, &comparer, chosen, nil)
	}
	isStale := func(t Table) bool { return t.Stale }
	tables, err := c.compareAfresh(ctx, comparer, nil)
	for range staleRetries {
		if err != nil || c.SourceSnapshot != "" || c.TargetSnapshot != "" || !slices.ContainsFunc(tables, isStale) {
			break
		}
		var again []Table
		tables = slices.DeleteFunc(tables, isStale)
		again, err = c.compareAfresh(ctx, comparer, tables)
		tables = append(tables, again...)
	}
	return tables, err
}

// compareAfresh takes the snapshots that comparer lacks, and compares the tables that are not done.
func (c *comparison) compareAfresh(ctx context.Context, comparer rowdiff.Comparer, done []Table) ([]Table, error) {
	for _, own := range []struct {
		side
		snapshot *string
	}{{c.source, &comparer.SourceSnapshot}, {c.target, &comparer.TargetSnapshot}} {
		if *own.snapshot != "" {
			continue
		}
		// The holder does nothing else, so it keeps no lock.
		holder, err := own.endpoint.Connect(ctx)
		if err != nil {
			return nil, err
		}
		defer pg.Close(holder)
		if err := (side{conn: holder}).begin(ctx, ""); err != nil {
			return nil, err
		}
		if err := holder.QueryRow(ctx, "SELECT pg_catalog.pg_export_snapshot()").Scan(own.snapshot); err != nil {
			return nil, fmt.Errorf("take a snapshot on %s: %w", own.endpoint, err)
		}
	}
	chosen, err := c.choose(ctx, comparer.SourceSnapshot, comparer.TargetSnapshot)
	if err != nil {
		return nil, err
	}
	return c.compareChosen(ctx, &comparer, chosen, done)
}

func (c *comparison) compareChosen(ctx context.Context, comparer *rowdiff.Comparer, chosen *choice, done []Table) ([]Table, error) {
	skip := map[pg.Name]bool{}
	for _, table := range done {
		skip[pg.Name(table.Name)] = true
	}
	pending := slices.DeleteFunc(slices.Clone(chosen.Tables), func(t *catalog.SentTable) bool { return skip[t.Name] })
	// The largest go first, so that none is left to run alone at the end.
	slices.SortStableFunc(pending, func(a, b *catalog.SentTable) int { return cmp.Compare(b.Bytes, a.Bytes) })
	comparer.Advance = c.trackProgress(pending)
	tables := make([]Table, len(pending))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(c.Jobs)
	for i, source := range pending {
		group.Go(func() error {
			var pair *rowcopy.Pair
			if tables[i], pair = match(chosen, source); pair == nil {
				return nil
			}
			return tables[i].take(comparer.Compare(groupCtx, pair))
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, stray := range chosen.strays {
		if skip[stray.Name] {
			continue
		}
		table := Table{Name: Name(stray.Name)}
		count, err := comparer.Count(ctx, stray)
		if err := table.take(rowdiff.Result{Extra: count}, err); err != nil {
			return nil, err
		}
		if table.Extra > 0 {
			table.Problem = "is a partition that only the target has"
		}
		if !table.Equal() {
			tables = append(tables, table)
		}
	}
	return tables, nil
}

// match pairs a table with the target's. Where it cannot, the outcome says why.
func match(chosen *choice, source *catalog.SentTable) (Table, *rowcopy.Pair) {
	table := Table{Name: Name(source.Name), KeyColumns: source.KeyWithin(source.Sent)}
	target := chosen.TargetTables[source.Name]
	if target == nil {
		table.Problem = "does not exist on the target"
		return table, nil
	}
	pair, err := rowcopy.NewPair(source, target)
	if misfit, explained := errors.AsType[*problem.Problem](err); explained {
		table.Problem = misfit.Cause
	} else if err != nil {
		table.Problem = err.Error()
	}
	return table, pair
}

// misfits returns the tables that are known to differ without a look at their rows.
func misfits(chosen *choice) (tables []Table) {
	for _, source := range chosen.Tables {
		if table, pair := match(chosen, source); pair == nil {
			tables = append(tables, table)
		}
	}
	return tables
}

// take records the outcome of a comparison, and returns err unless that is an outcome too.
func (t *Table) take(result rowdiff.Result, err error) error {
	switch {
	case errors.Is(err, rowdiff.ErrStale):
		t.Stale = true
	case errors.Is(err, rowdiff.ErrUnfit):
		t.Problem = err.Error()
	case err != nil:
		return err
	default:
		t.Rows, t.Missing, t.Extra, t.Different = result.Rows, result.Missing, result.Extra, result.Different
		t.Differences = convert(result.Differences, func(row rowdiff.Row) Row {
			columns := convert(row.Columns, func(column rowdiff.Column) Column { return Column(column) })
			return Row{Kind: Outcome(row.Kind), Key: row.Key, Count: row.Count, Columns: columns}
		})
	}
	return nil
}
