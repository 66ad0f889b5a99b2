package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/charset"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/schema/drift"
	"github.com/pgratchet/pgratchet/internal/schema/follow"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// pass compares what one reading of the state lists.
type pass struct {
	*control.Link
	state control.State
	// live says that the target changes under the comparison.
	live bool
	// choice is the subscription's, whose filter says what the target is meant to lack.
	choice  origin.Choice
	options compare.Options
}

func streaming(state control.State) bool {
	return state.Running && (state.Sub == nil || state.Sub.Phase != origin.PhaseCutOver)
}

func (v *Verifier) newPass(state control.State) *pass {
	p := &pass{Link: v.Link, state: state, live: streaming(state)}
	own := charset.Map(v.Choice, v.given)
	p.options = compare.Options{
		ExcludeObjects: own.ExcludeObjects, Where: own.Where, ExcludeColumns: own.ExcludeColumns, NoOwner: v.NoOwner, NoACL: v.NoACL, PGBin: v.PGBin,
	}
	sub := state.Sub
	if sub == nil {
		p.options.Include, p.options.Exclude = own.Include, own.Exclude
		return p
	}
	// One file of settings may serve the run too.
	added := own.Without(sub.Choice)
	p.choice, p.options.Where, p.options.ExcludeColumns = sub.Choice, added.Where, added.ExcludeColumns
	p.options.Only, p.options.ExcludeObjects = namesOf(state.Objects), slices.Concat(sub.ExcludeObjects, p.options.ExcludeObjects)
	p.options.NoOwner, p.options.NoACL = v.NoOwner || sub.NoOwner, v.NoACL || sub.NoACL
	if !sub.OwnsPublications || sub.Phase != origin.PhaseCutOver {
		p.options.Publications = sub.Publications
	}
	return p
}

// filter is read each time, since the run adds to it what it finds.
func (p *pass) filter(ctx context.Context) (filter catalog.Filter, err error) {
	if p.choice.Filter().Empty() {
		return filter, nil
	}
	err = p.OnTarget(ctx, func(target *pgx.Conn) (err error) {
		filter, err = follow.LoadFilter(ctx, target, p.Store, p.choice)
		return err
	})
	return filter, err
}

// compareNow makes no allowance for changes in flight.
func (p *pass) compareNow(ctx context.Context, options compare.Options) (*compare.Report, error) {
	filter, err := p.filter(ctx)
	if err != nil {
		return nil, err
	}
	ctx = catalog.WithFilter(ctx, filter)
	if sub := p.state.Sub; sub != nil {
		ctx = drift.WithSubscription(ctx, &drift.Subscription{Definition: sub.Definition, Ledger: p.Store.Ledger(), Refusals: sub.Refusals})
	}
	return compare.Databases(charset.Inside(ctx), p.SourceString, p.TargetString, options)
}

// compare allows for changes in flight. A table that was stale at every attempt is so in the report.
func (p *pass) compare(ctx context.Context, options compare.Options) (*compare.Report, error) {
	if p.live {
		return p.compareLive(ctx, options)
	}
	report, err := p.compareNow(ctx, options)
	var stale *problem.Problem
	switch sub := p.state.Sub; {
	case errors.Is(err, rowcopy.ErrStale) && errors.As(err, &stale) && sub != nil && sub.Phase != origin.PhaseCutOver:
		return nil, &problem.Problem{
			Object: stale.Object, Cause: "has changed on the source, and no run is alive to follow that", Fix: "start `pgratchet run`, and verify again",
		}
	case err == nil && !report.Equal:
		err = p.requireNothingInFlight(ctx)
	}
	return report, err
}

// only returns the options for comparing just the rows of some tables.
func (p *pass) only(tables []compare.Name) compare.Options {
	options := p.options
	options.Only, options.Include, options.Exclude, options.NoSchema = tables, nil, nil, true
	return options
}

// requireNothingInFlight tells a real difference from changes that a stopped run has yet to apply.
func (p *pass) requireNothingInFlight(ctx context.Context) error {
	if p.state.Sub == nil || p.state.Sub.Phase == origin.PhaseCutOver || p.state.Sub.Health == origin.Lost {
		return nil
	}
	return p.Connected(ctx, func(source, _ *pgx.Conn) (err error) {
		inFlight := p.state.Sub.Phase != origin.PhaseStreaming
		if !inFlight {
			if _, err := slot.SendMarker(ctx, source); err != nil {
				return err
			}
			inFlight, err = slot.HasChanges(ctx, source, p.state.Sub.Slot, p.state.Sub.Publications)
			if !inFlight {
				return err
			}
		}
		return &problem.Problem{
			Object: "the databases", Cause: "differ, but no run is alive and it has changes left to apply, so that proves nothing",
			Fix: "start `pgratchet run` (with --on-conflict source-wins if it stopped on a conflict), and verify again",
		}
	})
}

func namesOf(objects []origin.Object) []compare.Name {
	names := make([]compare.Name, len(objects))
	for i, object := range objects {
		names[i] = compare.Name(object.Name)
	}
	return names
}

func tablesWhere(report *compare.Report, wanted func(compare.Table) bool) (names []compare.Name) {
	for _, table := range report.Tables {
		if wanted(table) {
			names = append(names, table.Name)
		}
	}
	return names
}

// objectsNamed returns those of the state's objects that have one of the names.
func (p *pass) objectsNamed(names []compare.Name) []origin.Object {
	wanted := make(map[compare.Name]bool, len(names))
	for _, name := range names {
		wanted[name] = true
	}
	return slices.DeleteFunc(slices.Clone(p.state.Objects), func(o origin.Object) bool { return !wanted[compare.Name(o.Name)] })
}

// mergeTables replaces a report's tables with their newer results.
func mergeTables(report, newer *compare.Report) {
	byName := make(map[compare.Name]compare.Table, len(newer.Tables))
	for _, table := range newer.Tables {
		byName[table.Name] = table
	}
	for i, old := range report.Tables {
		if table, found := byName[old.Name]; found {
			report.Tables[i] = table
		}
	}
	report.Judge()
}

func (p *pass) catchUp(ctx context.Context) error {
	_, err := control.CatchUp(ctx, p.Link)
	return err
}

func (p *pass) aligner(tables []pg.Name) control.Aligner {
	return control.Aligner{Source: p.Source, Target: p.Target, Store: p.Store, Observer: p.Observer, Tables: tables}
}

func pgNames(names []compare.Name) []pg.Name {
	converted := make([]pg.Name, len(names))
	for i, name := range names {
		converted[i] = pg.Name(name)
	}
	return converted
}
