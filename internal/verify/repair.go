package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/control"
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
		// That is how a NULL prints, which a target that lacks the constraint can hold in its key. No key finds that row.
		if slices.Contains(row.Key, "NULL") {
			return nil, false
		}
		keys, listed = append(keys, row.Key), listed+row.Count
	}
	return keys, len(table.KeyColumns) > 0 && !table.Stale && table.Problem == "" && listed >= table.Missing+table.Extra+table.Different
}

// DifferingKeys compares one table of the target with the source under a snapshot, for a reconciling copy.
// It does not wait for the source's locks: the error is then one that [pg.Yielded]. If the table has
// changed since the snapshot, it is a [rowcopy.ErrStale].
func (v *Verifier) DifferingKeys(ctx context.Context, sub origin.Definition, table pg.Name, snapshot string) ([][]string, bool, error) {
	report, err := v.atRest(sub).compareNow(ctx, compare.Options{
		Only: []compare.Name{compare.Name(table)}, Publications: sub.Publications, SourceSnapshot: snapshot,
		NoSchema: true, NoWait: true, Jobs: 2, MaxRows: maxRepairRows,
	})
	if err != nil {
		return nil, false, err
	}
	if len(report.Tables) != 1 || report.Tables[0].Stale {
		return nil, false, fmt.Errorf("compare %s: %w", table, rowcopy.ErrStale)
	}
	keys, complete := differingKeys(report.Tables[0])
	return keys, complete, nil
}

// repair makes the differing tables equal, and updates the result by comparing them again.
func (p *pass) repair(ctx context.Context, result *Result) error {
	repairable := func(table compare.Table) bool { return !table.Equal() && table.Problem == "" && !table.Stale }
	var inPlace []compare.Table
	var afresh []compare.Name
	for _, table := range result.Tables {
		if !repairable(table) {
			continue
		}
		_, complete := differingKeys(table)
		if complete || !p.live {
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

// copyAgain has the run copy tables again, and waits until it has.
func (p *pass) copyAgain(ctx context.Context, tables []compare.Name) error {
	if len(tables) == 0 {
		return nil
	}
	objects := p.objectsNamed(tables)
	if err := p.OnTarget(ctx, func(target *pgx.Conn) error { return control.ResyncObjects(ctx, p.Store, target, objects) }); err != nil {
		return err
	}
	return p.catchUp(ctx)
}
