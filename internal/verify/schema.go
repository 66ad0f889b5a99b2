package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
)

// driftLooks is how often an object must have differed, with a catching up before each look, to count as drift.
const driftLooks = 4

// Drift compares only the schemas, once. The report may hold what the run has yet to follow.
func (v *Verifier) Drift(ctx context.Context, state control.State) (*compare.Report, error) {
	return v.drift(ctx, state, false)
}

func (v *Verifier) drift(ctx context.Context, state control.State, strict bool) (*compare.Report, error) {
	p := v.newPass(state)
	p.options.NoRows, p.options.Strict = true, strict
	for attempt := 1; ; attempt++ {
		report, err := p.compareNow(ctx, p.options)
		if err == nil {
			return &compare.Report{Schema: report.Schema, Uncompared: report.Uncompared}, nil
		}
		if !p.live || !errors.Is(err, rowcopy.ErrStale) || attempt == staleAttempts {
			return nil, err
		}
		// The run has yet to follow a DROP or a RENAME, which is no drift.
		if p.options.Only, err = p.stillOnSource(ctx, p.options.Only); err != nil {
			return nil, err
		}
	}
}

func (p *pass) stillOnSource(ctx context.Context, names []compare.Name) ([]compare.Name, error) {
	source, err := p.Source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer pg.Close(source)
	tables, err := catalog.UserTablesNamed(ctx, source, pgNames(names))
	if err != nil {
		return nil, err
	}
	sequences, err := catalog.SequencesNamed(ctx, source, pgNames(names))
	if err != nil {
		return nil, err
	}
	isTable, isSequence := catalog.ByName(tables), catalog.SequencesByName(sequences)
	return slices.DeleteFunc(names, func(name compare.Name) bool { return isTable[pg.Name(name)] == nil && isSequence[pg.Name(name)] == nil }), nil
}

// confirmDrift clears a report of the changes that were merely on their way. If each object that differed
// is equal at some later look, there is no drift: what differs then was changed after the comparison began.
func (v *Verifier) confirmDrift(ctx context.Context, state control.State, report *compare.Report) error {
	if !streaming(state) || state.Sub == nil || !state.Sub.Converges {
		return nil
	}
	lasting := report.Schema
	for look := 1; look < driftLooks && len(lasting) > 0; look++ {
		state, err := control.CatchUp(ctx, v.Link)
		if err != nil {
			return err
		}
		again, err := v.drift(ctx, state, report.Strict)
		if err != nil {
			return err
		}
		report.Schema, report.Uncompared = again.Schema, again.Uncompared
		lasting = inBoth(lasting, again.Schema)
	}
	if len(lasting) == 0 {
		report.Schema = []compare.Drift{}
	}
	return nil
}

// inBoth goes by the object alone, since its SQL also depends on what else differs.
func inBoth(earlier, later []compare.Drift) []compare.Drift {
	differs := map[[2]string]bool{}
	for _, drift := range later {
		differs[[2]string{drift.Kind, drift.Object}] = true
	}
	return slices.DeleteFunc(slices.Clone(earlier), func(drift compare.Drift) bool { return !differs[[2]string{drift.Kind, drift.Object}] })
}

// DescribeDrift returns the drift for people, or "" if there is none, and what was not compared.
func (v *Verifier) DescribeDrift(ctx context.Context, state control.State) (drift string, uncompared []string, err error) {
	report, err := v.Drift(ctx, state)
	if err != nil {
		return "", nil, err
	}
	if err := v.confirmDrift(ctx, state, report); err != nil {
		return "", nil, err
	}
	if len(report.Schema) > 0 {
		drift = (&compare.Report{Schema: report.Schema}).String()
	}
	return drift, report.Uncompared, nil
}
