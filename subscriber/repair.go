package subscriber

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	// A table with more than maxRepairRows differing rows is copied again instead.
	maxRepairRows = 1_000_000
	// reportedRepairs is how many repaired rows of a table a report lists.
	reportedRepairs = 100
)

// differingKeys returns the keys of a table's differing rows, and whether that is all of them.
func differingKeys(table compare.Table) (keys [][]string, complete bool) {
	if table.Equal() {
		return nil, true
	}
	var listed int64
	for _, row := range table.Differences {
		keys, listed = append(keys, row.Key), listed+row.Count
	}
	return keys, len(table.KeyColumns) > 0 && !table.Stale && table.Problem == "" && listed >= table.Missing+table.Extra+table.Different
}

// differences implements tablesync.Differences.
func (s *session) differences(ctx context.Context, table pg.Name, snapshot string) ([][]string, bool, error) {
	report, err := compare.Databases(ctx, s.Source, s.Target, compare.Options{
		Only: []compare.Name{compare.Name(table)}, Publications: s.sub.Publications, SourceSnapshot: snapshot,
		NoSchema: true, Jobs: 2, MaxRows: maxRepairRows,
	})
	if err != nil || len(report.Tables) != 1 {
		return nil, false, err
	}
	keys, complete := differingKeys(report.Tables[0])
	return keys, complete, nil
}

// repair makes the differing tables equal, and updates the report by comparing them again.
func (v *verifier) repair(ctx context.Context, report *VerifyReport) error {
	repairable := func(table compare.Table) bool { return !table.Equal() && table.Problem == "" }
	var inPlace []compare.Table
	var afresh []compare.Name
	for _, table := range report.Tables {
		if !repairable(table) {
			continue
		}
		if _, complete := differingKeys(table); complete || !v.live {
			inPlace = append(inPlace, table)
		} else {
			afresh = append(afresh, table.Name)
		}
		table.Differences = table.Differences[:min(len(table.Differences), reportedRepairs)]
		report.Repaired = append(report.Repaired, table)
	}
	if len(report.Repaired) == 0 {
		return nil
	}
	if err := v.replaceRows(ctx, inPlace); err != nil {
		return err
	}
	if err := v.copyAgain(ctx, afresh); err != nil {
		return err
	}
	options := v.only(tablesWhere(&report.Report, repairable))
	options.MaxRows = reportedRepairs
	again, err := v.compare(ctx, options)
	if err == nil {
		mergeTables(&report.Report, again)
	}
	return err
}

func (v *verifier) replaceRows(ctx context.Context, tables []compare.Table) error {
	if len(tables) == 0 {
		return nil
	}
	var pairs map[pg.Name]*rowcopy.Pair
	if err := v.connected(ctx, func(source, target *pgx.Conn) (err error) {
		names := make([]pg.Name, len(tables))
		for i, table := range tables {
			names[i] = pg.Name(table.Name)
		}
		pairs, err = rowcopy.PairsNamed(ctx, source, target, v.options.Publications, names)
		return err
	}); err != nil {
		return err
	}
	replace := func(source, target *pgx.Conn) error {
		for _, table := range tables {
			pair := pairs[pg.Name(table.Name)]
			keys, complete := differingKeys(table)
			var err error
			if complete {
				err = pair.Replace(ctx, source, target, keys, "")
			} else {
				err = pair.ReplaceAll(ctx, source, target)
			}
			if err != nil {
				return &Problem{Object: "table " + pair.Target.Name.String(), Cause: "cannot be repaired", Err: err}
			}
		}
		return nil
	}
	if v.live {
		return v.aligner().Write(ctx, replace)
	}
	return v.connected(ctx, func(source, target *pgx.Conn) error {
		if err := pg.Script(ctx, target, pg.AsReplica); err != nil {
			return err
		}
		return pgx.BeginFunc(ctx, target, func(pgx.Tx) error { return replace(source, target) })
	})
}

// copyAgain has the run copy tables again, and waits until it has.
func (v *verifier) copyAgain(ctx context.Context, tables []compare.Name) error {
	if len(tables) == 0 {
		return nil
	}
	objects := slices.DeleteFunc(slices.Clone(v.objects), func(o origin.Object) bool { return !slices.Contains(tables, compare.Name(o.Name)) })
	if err := v.onTarget(ctx, func(target *pgx.Conn) error { return v.requestResync(ctx, target, objects) }); err != nil {
		return err
	}
	return v.catchUp(ctx)
}

func insertsOnly(objects []origin.Object) []compare.Name {
	return namesOf(slices.DeleteFunc(slices.Clone(objects), func(o origin.Object) bool { return !o.InsertsOnly }))
}

// replaceInsertsOnly is settleInsertsOnly for a source that is not being written and a target that has caught up.
func (c *client) replaceInsertsOnly(ctx context.Context, objects []origin.Object, publications []string) error {
	tables := insertsOnly(objects)
	if len(tables) == 0 {
		return nil
	}
	defer c.observer.WaitIfSlow("the tables without a replica identity are being compared")()
	v := &verifier{client: c, options: compare.Options{Publications: publications}}
	report, err := compare.Databases(ctx, c.Source, c.Target, v.only(tables))
	if err != nil {
		return err
	}
	return v.replaceRows(ctx, slices.DeleteFunc(report.Tables, compare.Table.Equal))
}

// settleInsertsOnly makes up for the updates and deletes that are not streamed for a table without a
// replica identity. Nothing but its rows shows whether there were any.
func (c *client) settleInsertsOnly(ctx context.Context) error {
	v, err := c.newVerifier(ctx, false)
	if err != nil {
		return err
	}
	doubtful := insertsOnly(v.objects)
	quickly := func(ctx context.Context, options compare.Options) (*compare.Report, error) {
		return compare.Databases(ctx, c.Source, c.Target, options)
	}
	// The quick comparison can take inserts in flight for a difference; the second cannot.
	for _, comparison := range []func(context.Context, compare.Options) (*compare.Report, error){quickly, v.compare} {
		if len(doubtful) == 0 {
			return nil
		}
		report, err := comparison(ctx, v.only(doubtful))
		if err != nil {
			return err
		}
		doubtful = tablesWhere(report, func(table compare.Table) bool { return !table.Equal() })
	}
	for _, table := range doubtful {
		c.observer.Log.Warn("copying a table again: it has no replica identity, and differs", "table", table)
	}
	return v.copyAgain(ctx, doubtful)
}
