package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/origin"
)

// staleAttempts is how often a table that is truncated or rewritten under a snapshot is tried.
const staleAttempts = 5

func alwaysStale(table compare.Name) error {
	return &problem.Problem{
		Object: "table " + table.String(), Cause: "was truncated or rewritten during every attempt to read it", Fix: "try again at a calmer time",
	}
}

// compareLive compares the rows under aligned snapshots. Sequences and schema need none, and come
// afterwards, so that no snapshot is held while the target catches up with the sequences.
func (p *pass) compareLive(ctx context.Context, options compare.Options) (*compare.Report, error) {
	objects := p.objectsNamed(options.Only)
	tables, err := p.compareRows(ctx, options, origin.OfKind(objects, origin.Table))
	if err != nil {
		return nil, err
	}
	report := &compare.Report{Strict: options.Strict}
	if !options.NoSchema || len(origin.OfKind(objects, origin.Sequence)) > 0 {
		if report, err = p.compareAllButRows(ctx, options, objects); err != nil {
			return nil, err
		}
	}
	if options.Strict {
		replicated := namesOf(p.state.Objects)
		// The rest are those that only the target has.
		tables = append(tables, slices.DeleteFunc(report.Tables, func(t compare.Table) bool { return slices.Contains(replicated, t.Name) })...)
	}
	slices.SortFunc(tables, func(a, b compare.Table) int { return pg.Name(a.Name).Compare(pg.Name(b.Name)) })
	report.Tables = tables
	report.Judge()
	return report, nil
}

// compareRows takes new snapshots for the remaining tables whenever some were stale, or a snapshot gave way.
func (p *pass) compareRows(ctx context.Context, options compare.Options, pending []origin.Object) (tables []compare.Table, err error) {
	for setbacks := 0; len(pending) > 0; {
		done := map[compare.Name]bool{}
		options.Only, options.NoSchema = namesOf(pending), true
		options.Compared = func(table compare.Table) { tables, done[table.Name] = append(tables, table), true }
		report, failure := p.compareAligned(ctx, options)
		pending = slices.DeleteFunc(pending, func(o origin.Object) bool { return done[compare.Name(o.Name)] })
		switch {
		case pg.Yielded(failure):
			p.Observer.Log.Info("taking new snapshots for the remaining tables", "because", failure, "tables", len(pending))
			continue
		case failure != nil && !errors.Is(failure, rowcopy.ErrStale):
			return nil, failure
		case len(pending) == 0:
			return tables, nil
		}
		stale := len(pending)
		if pending, err = p.follow(ctx, pending); err != nil {
			return nil, err
		}
		if len(pending) == stale {
			setbacks++
		}
		if setbacks == staleAttempts && failure != nil {
			return nil, failure
		}
		if setbacks == staleAttempts {
			return append(tables, slices.DeleteFunc(report.Tables, func(t compare.Table) bool { return !t.Stale })...), nil
		}
	}
	return tables, nil
}

func (p *pass) compareAligned(ctx context.Context, options compare.Options) (report *compare.Report, err error) {
	err = p.aligner(pgNames(options.Only)).Read(ctx, func(ctx context.Context, source, target string) (err error) {
		options.SourceSnapshot, options.TargetSnapshot = source, target
		report, err = p.compareNow(ctx, options)
		return err
	})
	return report, err
}

func (p *pass) compareAllButRows(ctx context.Context, options compare.Options, objects []origin.Object) (*compare.Report, error) {
	options.NoRows, options.Settle = true, p.catchUp
	for attempt := 1; ; attempt++ {
		options.Only = namesOf(objects)
		report, err := p.compareNow(ctx, options)
		if !errors.Is(err, rowcopy.ErrStale) || attempt == staleAttempts {
			return report, err
		}
		if objects, err = p.follow(ctx, objects); err != nil {
			return nil, err
		}
	}
}

// follow lets the run catch up, and returns the objects under their present names, without those that were dropped.
func (p *pass) follow(ctx context.Context, objects []origin.Object) ([]origin.Object, error) {
	state, err := control.CatchUp(ctx, p.Link)
	if err != nil {
		return nil, err
	}
	p.state = state
	wanted := make(map[uint32]bool, len(objects))
	for _, object := range objects {
		wanted[object.OID] = true
	}
	return slices.DeleteFunc(slices.Clone(state.Objects), func(o origin.Object) bool { return !wanted[o.OID] }), nil
}
