package verify

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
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

// DifferingKeys compares one table of the target with the source under a snapshot, for a reconciling copy.
func (v *Verifier) DifferingKeys(ctx context.Context, publications []string, table pg.Name, snapshot string) ([][]string, bool, error) {
	report, err := compare.Databases(ctx, v.SourceString, v.TargetString, compare.Options{
		Only: []compare.Name{compare.Name(table)}, Publications: publications, SourceSnapshot: snapshot,
		NoSchema: true, Jobs: 2, MaxRows: maxRepairRows,
	})
	if err != nil || len(report.Tables) != 1 {
		return nil, false, err
	}
	keys, complete := differingKeys(report.Tables[0])
	return keys, complete, nil
}

// repair makes the differing tables equal, and updates the result by comparing them again.
func (p *pass) repair(ctx context.Context, result *Result) error {
	repairable := func(table compare.Table) bool { return !table.Equal() && table.Problem == "" }
	var inPlace []compare.Table
	var afresh []compare.Name
	for _, table := range result.Tables {
		if !repairable(table) {
			continue
		}
		if _, complete := differingKeys(table); complete || !p.live {
			inPlace = append(inPlace, table)
		} else {
			afresh = append(afresh, table.Name)
		}
		table.Differences = table.Differences[:min(len(table.Differences), reportedRepairs)]
		result.Repaired = append(result.Repaired, table)
	}
	if len(result.Repaired) == 0 {
		return nil
	}
	if err := p.replaceRows(ctx, inPlace); err != nil {
		return err
	}
	if err := p.copyAgain(ctx, afresh); err != nil {
		return err
	}
	options := p.only(tablesWhere(&result.Report, repairable))
	options.MaxRows = reportedRepairs
	again, err := p.compare(ctx, options)
	if err == nil {
		mergeTables(&result.Report, again)
	}
	return err
}

func (p *pass) replaceRows(ctx context.Context, tables []compare.Table) error {
	if len(tables) == 0 {
		return nil
	}
	var pairs map[pg.Name]*rowcopy.Pair
	if err := p.Connected(ctx, func(source, target *pgx.Conn) (err error) {
		names := make([]pg.Name, len(tables))
		for i, table := range tables {
			names[i] = pg.Name(table.Name)
		}
		pairs, err = rowcopy.PairsNamed(ctx, source, target, p.options.Publications, names)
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
				return &problem.Problem{Object: "table " + pair.Target.Name.String(), Cause: "cannot be repaired", Err: err}
			}
		}
		return nil
	}
	if p.live {
		return p.aligner().Write(ctx, replace)
	}
	return p.Connected(ctx, func(source, target *pgx.Conn) error {
		if err := pg.Script(ctx, target, pg.AsReplica); err != nil {
			return err
		}
		return pgx.BeginFunc(ctx, target, func(pgx.Tx) error { return replace(source, target) })
	})
}

// copyAgain has the run copy tables again, and waits until it has.
func (p *pass) copyAgain(ctx context.Context, tables []compare.Name) error {
	if len(tables) == 0 {
		return nil
	}
	objects := slices.DeleteFunc(slices.Clone(p.state.Objects), func(o origin.Object) bool { return !slices.Contains(tables, compare.Name(o.Name)) })
	if err := p.OnTarget(ctx, func(target *pgx.Conn) error { return control.ResyncObjects(ctx, p.Store, target, objects) }); err != nil {
		return err
	}
	return p.catchUp(ctx)
}
