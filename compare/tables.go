package compare

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/compare/internal/rowdiff"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
)

// staleRetries is how often stale tables are compared again under new snapshots.
const staleRetries = 3

// outcomes collects the tables' results over all snapshots. It is safe for concurrent use.
type outcomes struct {
	mutex    sync.Mutex
	tables   map[Name]Table
	compared func(Table)
}

func (o *outcomes) add(table Table) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.tables[table.Name] = table
	if o.compared != nil && !table.Stale {
		o.compared(table)
	}
}

func (o *outcomes) has(name pg.Name) bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	_, found := o.tables[Name(name)]
	return found
}

// forgetStale reports whether there were any stale tables.
func (o *outcomes) forgetStale() bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	before := len(o.tables)
	maps.DeleteFunc(o.tables, func(_ Name, table Table) bool { return table.Stale })
	return len(o.tables) < before
}

func (c *comparison) compareTables(ctx context.Context, chosen *choice) ([]Table, error) {
	jobs := rowdiff.NewJobs(c.source.endpoint, c.target.endpoint, c.lookout, rowdiff.Limits{
		Statements: c.Jobs, RowsPerSecond: c.RowsPerSecond, NoWait: c.NoWait,
	})
	defer jobs.Close()
	done := &outcomes{tables: map[Name]Table{}, compared: c.Compared}
	comparer := rowdiff.Comparer{Jobs: jobs, MaxRows: c.MaxRows, WholeRows: c.WholeRows, SourceSnapshot: c.SourceSnapshot, TargetSnapshot: c.TargetSnapshot}
	comparer.Majors = [2]int{pg.Major(c.source.conn), pg.Major(c.target.conn)}
	var err error
	if comparer.HashAlike, err = rowdiff.HashAlike(ctx, c.source.conn, c.target.conn); err != nil {
		return nil, err
	}
	if c.SourceSnapshot != "" && c.TargetSnapshot != "" {
		err = c.compareChosen(ctx, &comparer, chosen, done)
	} else {
		err = c.compareUnderOwnSnapshots(ctx, comparer, done)
	}
	return slices.Collect(maps.Values(done.tables)), err
}

func (c *comparison) compareUnderOwnSnapshots(ctx context.Context, comparer rowdiff.Comparer, done *outcomes) error {
	for retries := 0; ; {
		err := c.compareAfresh(ctx, comparer, done)
		if pg.Yielded(err) && !c.NoWait {
			continue
		}
		if err != nil || retries == staleRetries || c.SourceSnapshot != "" || c.TargetSnapshot != "" {
			return err
		}
		anyStale := done.forgetStale()
		if !anyStale {
			return nil
		}
		retries++
	}
}

// compareAfresh takes the snapshots that comparer lacks, and compares the tables that are not done.
func (c *comparison) compareAfresh(ctx context.Context, comparer rowdiff.Comparer, done *outcomes) (err error) {
	var sourceHolder, targetHolder *pgx.Conn
	if comparer.SourceSnapshot == "" {
		if sourceHolder, comparer.SourceSnapshot, err = pg.ExportSnapshot(ctx, c.source.endpoint); err != nil {
			return err
		}
		defer pg.Close(sourceHolder)
	}
	if comparer.TargetSnapshot == "" {
		if targetHolder, comparer.TargetSnapshot, err = pg.ExportSnapshot(ctx, c.target.endpoint); err != nil {
			return err
		}
		defer pg.Close(targetHolder)
	}
	chosen, err := c.choose(ctx, comparer.SourceSnapshot, comparer.TargetSnapshot)
	if err != nil {
		return err
	}
	work := func(ctx context.Context) error { return c.compareChosen(ctx, &comparer, chosen, done) }
	if sourceHolder == nil {
		return work(ctx)
	}
	return c.lookout.GiveWay(ctx, pg.HolderOf(sourceHolder), work)
}

func (c *comparison) compareChosen(ctx context.Context, comparer *rowdiff.Comparer, chosen *choice, done *outcomes) error {
	pending := slices.DeleteFunc(slices.Clone(chosen.Tables), func(t *catalog.SentTable) bool { return done.has(t.Name) })
	// The largest go first, so that none is left to run alone at the end.
	slices.SortStableFunc(pending, func(a, b *catalog.SentTable) int { return cmp.Compare(b.Bytes, a.Bytes) })
	comparer.Storage, comparer.Advance = chosen.storage, c.trackProgress(pending)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(c.Jobs)
	for _, source := range pending {
		group.Go(func() error {
			table, pair := match(chosen, source)
			if pair != nil {
				if err := table.take(comparer.Compare(groupCtx, pair)); err != nil {
					return err
				}
			}
			done.add(table)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return countStrays(ctx, comparer, chosen.strays, done)
}

func countStrays(ctx context.Context, comparer *rowdiff.Comparer, strays []*catalog.Table, done *outcomes) error {
	for _, stray := range strays {
		if done.has(stray.Name) {
			continue
		}
		table := Table{Name: Name(stray.Name)}
		count, err := comparer.Count(ctx, stray)
		if err := table.take(rowdiff.Result{Extra: count}, err); err != nil {
			return err
		}
		if table.Extra > 0 {
			table.Problem = "is a partition that only the target has"
		}
		if !table.Equal() {
			done.add(table)
		}
	}
	return nil
}

// match pairs a table with the target's. Where it cannot, the outcome says why.
func match(chosen *choice, source *catalog.SentTable) (Table, *rowcopy.Pair) {
	table := Table{Name: Name(source.Name), KeyColumns: source.KeyWithin(source.Sent)}
	target := chosen.TargetTables[source.Name]
	if target == nil {
		table.Problem = "does not exist on the target"
		return table, nil
	}
	if surplus := chosen.surplusColumns(source.Table, target); chosen.strict && len(surplus) > 0 {
		table.Problem = "has columns that only the target has: " + pg.Some(surplus)
		return table, nil
	}
	pair, err := rowcopy.NewPair(source, target)
	if misfit, explained := errors.AsType[*problem.Problem](err); explained {
		table.Problem = misfit.Cause
	} else if err != nil {
		table.Problem = err.Error()
	} else {
		pair.TargetFilter = chosen.ignored[source.OID].Condition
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
	case errors.Is(err, rowcopy.ErrStale):
		t.Stale = true
	case errors.Is(err, rowdiff.ErrUnfit) || errors.Is(err, rowdiff.ErrForeignText):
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
