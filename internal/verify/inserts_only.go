package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/origin"
)

func insertsOnly(objects []origin.Object) []compare.Name {
	return namesOf(slices.DeleteFunc(slices.Clone(objects), func(o origin.Object) bool { return !o.InsertsOnly }))
}

// RepairInsertsOnly makes up for the updates and deletes that are not streamed for a table without a
// replica identity. Nothing but its rows shows whether there were any.
func (v *Verifier) RepairInsertsOnly(ctx context.Context, state control.State) error {
	p, doubtful := v.newPass(state), insertsOnly(state.Objects)
	if len(doubtful) == 0 {
		return nil
	}
	differs := func(table compare.Table) bool { return !table.Equal() }
	// The quick comparison can take inserts in flight for a difference; the second cannot.
	report, err := p.compareNow(ctx, p.only(doubtful))
	if err == nil {
		doubtful = tablesWhere(report, differs)
	} else if !errors.Is(err, rowcopy.ErrStale) {
		return err
	}
	if len(doubtful) == 0 {
		return nil
	}
	if report, err = p.compare(ctx, p.only(doubtful)); err != nil {
		return err
	}
	doubtful = tablesWhere(report, differs)
	for _, table := range doubtful {
		v.Observer.Log.Warn("copying a table again: it has no replica identity, and differs", "table", table)
	}
	return p.copyAgain(ctx, doubtful)
}

// ReplaceInsertsOnly is RepairInsertsOnly for a source that is not being written and a target that has caught up.
func (v *Verifier) ReplaceInsertsOnly(ctx context.Context, objects []origin.Object, sub origin.Definition) error {
	tables := insertsOnly(objects)
	if len(tables) == 0 {
		return nil
	}
	defer v.Observer.WaitIfSlow("the tables without a replica identity are being compared")()
	p := v.atRest(sub)
	differing, err := p.differing(ctx, tables)
	if err != nil {
		return err
	}
	return p.replaceRows(ctx, differing)
}

// DifferingAtRest names those of some tables that differ, while the source is not being written and the target has caught up.
func (v *Verifier) DifferingAtRest(ctx context.Context, tables []origin.Object, sub origin.Definition) (names []string, err error) {
	differing, err := v.atRest(sub).differing(ctx, namesOf(tables))
	for _, table := range differing {
		names = append(names, pg.Name(table.Name).String())
	}
	return names, err
}

func (v *Verifier) atRest(sub origin.Definition) *pass {
	return &pass{Link: v.Link, choice: sub.Choice, options: compare.Options{Publications: sub.Publications}}
}

func (p *pass) differing(ctx context.Context, tables []compare.Name) ([]compare.Table, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	report, err := p.compareNow(ctx, p.only(tables))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(report.Tables, compare.Table.Equal), nil
}
