package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/direction"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// Verifier compares one pair of databases, with or without a subscription between them.
type Verifier struct {
	*control.Link
	// Choice is in UTF-8. Its Include and Exclude count only without a subscription. The rest, NoOwner and NoACL add to that one's own.
	origin.Choice
	NoOwner, NoACL bool
	PGBin          string
	// OverwriteTarget lets a repair do without the guards against swapped sides.
	OverwriteTarget bool
	// Progress is as in compare.Options, for Run.
	Progress func(done, total int64)
}

// Options modify Run. They are those of subscriber.VerifyOptions.
type Options struct {
	Jobs, RowsPerSecond, MaxRows int
	Repair, AllowDrift, Strict   bool
	SourceSchema, TargetSchema   string
}

// Result is what Run found. After a repair it describes the repaired target.
type Result struct {
	compare.Report
	// Repaired holds the tables that were repaired, as they were before.
	Repaired     []compare.Table
	Unreplicated []*problem.Problem
}

// String lists the differences for people.
func (r *Result) String() string {
	if len(r.Unreplicated) == 0 {
		return r.Report.String()
	}
	return fmt.Sprintf("%s\ndifferent, since not everything is replicated; the rest compares as follows\n%s",
		problem.Blocked(r.Unreplicated...), r.Report.String())
}

// Run compares every row, every sequence and the schema.
func (v *Verifier) Run(ctx context.Context, options Options) (*Result, error) {
	result, err := v.run(ctx, options, true)
	if err == nil && result.Equal && len(result.Tables)+len(result.Sequences) == 0 {
		return nil, &problem.Problem{
			Object: v.Source.String(), Cause: "has no table or sequence to compare, so nothing is proven",
			Fix: "see that --source names the right database, and that --source and --target are not swapped",
		}
	}
	return result, err
}

func (v *Verifier) run(ctx context.Context, options Options, withSchema bool) (*Result, error) {
	state, err := v.stateFor(ctx, options, withSchema)
	if err != nil {
		return nil, err
	}
	p := v.newPass(state)
	p.options.Jobs, p.options.RowsPerSecond, p.options.MaxRows = options.Jobs, options.RowsPerSecond, options.MaxRows
	p.options.Progress, p.options.NoSchema = v.Progress, !withSchema
	p.options.Strict, p.options.SourceSchema, p.options.TargetSchema = options.Strict, v.given(options.SourceSchema), v.given(options.TargetSchema)
	if options.Repair {
		if len(p.options.Where)+len(p.options.ExcludeColumns) > 0 || options.SourceSchema != "" {
			return nil, errPartialRepair
		}
		if err := v.RequireSourceLeads(state.Sub); err != nil {
			return nil, err
		}
		p.options.MaxRows = maxRepairRows
	}
	found, err := p.compare(ctx, p.options)
	if err != nil {
		return nil, err
	}
	if err := v.confirmDrift(ctx, state, found); err != nil {
		return nil, err
	}
	result := &Result{Report: *found}
	if options.Repair {
		if err := v.requireRightWayRound(ctx, state, found); err != nil {
			return nil, err
		}
		if err := p.repair(ctx, result); err != nil {
			return nil, err
		}
	}
	drift := result.Schema
	if options.AllowDrift {
		result.Schema = nil
	}
	result.Judge()
	if err := requireVerdict(result.Report); err != nil {
		return nil, err
	}
	result.Schema = drift
	if state.Sub != nil && len(state.Sub.Unreplicated) > 0 {
		result.Equal, result.Unreplicated = false, state.Sub.Unreplicated
	}
	return result, nil
}

var errPartialRepair = problem.Tag(&problem.Problem{
	Object: "--repair", Cause: "writes whole rows under their own names, so it takes neither two schemas nor a filter other than the subscription's",
	Fix: "repair without them; to renew a filtered clone, use `pgratchet clone --copy reconcile`",
}, problem.ErrInvalidConfig)

// given returns the user's text as the databases have it.
func (v *Verifier) given(text string) string { return v.Target.Charset().Encode(text) }

// stateFor passes over a subscription if two schemas are to be compared, since none leads from one to the other.
func (v *Verifier) stateFor(ctx context.Context, options Options, withSchema bool) (control.State, error) {
	if options.SourceSchema != "" {
		// That settles the encoding.
		return control.State{}, v.Connected(ctx, func(_, _ *pgx.Conn) error { return nil })
	}
	return v.currentState(ctx, withSchema && !options.AllowDrift)
}

// requireVerdict fails if nothing differs but some table could not be compared: that is neither equal nor different.
func requireVerdict(report compare.Report) error {
	stale := tablesWhere(&report, func(table compare.Table) bool { return table.Stale })
	report.Tables = slices.DeleteFunc(slices.Clone(report.Tables), func(table compare.Table) bool { return table.Stale })
	report.Judge()
	if len(stale) > 0 && report.Equal {
		return alwaysStale(stale[0])
	}
	return nil
}

// currentState finds out what there is to compare, and lets a running stream catch up first.
// With retry, the run also tries again what the target has refused.
func (v *Verifier) currentState(ctx context.Context, retry bool) (state control.State, err error) {
	err = v.Connected(ctx, func(source, target *pgx.Conn) (err error) {
		state, err = v.ReadState(ctx, target)
		switch {
		case err != nil || streaming(state):
			return err
		case state.Sub == nil:
			if err := refused(direction.Sides{Source: source, Target: target}.Same(ctx)); err != nil {
				return err
			}
			return v.RequireNoOtherName(ctx, source, target)
		}
		return v.RequireSameSource(ctx, source, state.Sub)
	})
	if err != nil || !streaming(state) {
		return state, err
	}
	if retry {
		return control.RetryAndCatchUp(ctx, v.Link)
	}
	return control.CatchUp(ctx, v.Link)
}

// DescribeDifferences is Run for people, or "" if nothing but the schema differs.
func (v *Verifier) DescribeDifferences(ctx context.Context) (string, error) {
	result, err := v.run(ctx, Options{}, false)
	if err != nil || result.Equal {
		return "", err
	}
	return result.String(), nil
}
