package setup

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// Run takes a subscription that is new, or was stopped during set-up, to its first position.
// The source is touched last, so that a mistake on the target leaves no slot behind.
func (s *Setup) Run(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription) (*slot.CopyPoint, error) {
	var (
		checked *Findings
		err     error
	)
	defer s.closeReader()
	if sub == nil {
		if checked, err = s.create(ctx, source, target); err != nil {
			return nil, err
		}
		if s.Created != nil {
			s.Created()
		}
		if sub, err = s.Store.Load(ctx, target); err != nil {
			return nil, err
		}
	}
	if err := s.createTables(ctx, target); err != nil {
		return nil, err
	}
	if checked != nil && checked.Scope != nil {
		// Those checks were of a target without the schema.
		checked = nil
	}
	for {
		chosen, failure := s.chooseTables(ctx, source, target, sub, checked)
		// After the baseline, so that whatever stays had its stored shape when it was dumped. It may also explain a failure.
		undone, err := s.undoOutdated(ctx, source, target, sub)
		switch {
		case err == nil && (undone || errors.Is(failure, errRenamed)):
			checked = nil
		case err != nil || failure != nil:
			return nil, cmp.Or(failure, err)
		default:
			return s.start(ctx, source, target, sub, s.objectsOf(chosen))
		}
	}
}

// chooseTables decides which tables the subscription starts with, publishes them and stores their shapes.
// It makes the checks unless it is given their findings.
func (s *Setup) chooseTables(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription, checked *Findings) (_ *Findings, err error) {
	if checked == nil {
		if checked, err = s.requireNoBlocker(ctx, source, target, sub); err != nil {
			return nil, err
		}
	}
	// The slot reads the publication as of its own start, so the publication comes first.
	if sub.OwnsPublications {
		if err := s.publish(ctx, source, target, sub, checked.Inventory); err != nil {
			return nil, err
		}
	}
	if err := s.baseline(ctx, source, target, sub, checked.Inventory); err != nil {
		return nil, err
	}
	return checked, s.forgetStrays(ctx, source, target, checked.Inventory)
}

// create checks and stores the subscription. The first of its tables are created in the
// same transaction, so that for most schemas a failure leaves nothing at all.
func (s *Setup) create(ctx context.Context, source, target *pgx.Conn) (*Findings, error) {
	checked, err := s.requireNoBlocker(ctx, source, target, nil)
	if err != nil {
		return nil, err
	}
	if s.Checked != nil {
		s.Checked()
	}
	plan, err := s.plan(ctx, source, checked)
	if err != nil {
		return nil, err
	}
	s.created = plan.Created
	s.Warn(checked, plan)
	identity, err := slot.Identify(ctx, source)
	if err != nil {
		return nil, err
	}
	fit, err := dump.StepsThatFit(ctx, target)
	if err != nil {
		return nil, err
	}
	return checked, pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error {
		if err := origin.Migrate(ctx, tx); err != nil {
			return err
		}
		definition := origin.Definition{
			SourceSystem: identity.System, SourceDatabase: identity.Database,
			Slot: cmp.Or(s.Slot, s.Name), OwnsSlot: checked.OwnsSlot,
			Publications: []string{cmp.Or(s.Publication, s.Name)}, OwnsPublications: checked.OwnsPublication,
			Choice: s.Choice, NoOwner: s.NoOwner, NoACL: s.NoACL, Reserved: s.Reserved,
		}
		if err := s.Store.Create(ctx, tx, definition); err != nil {
			return err
		}
		if err := s.storeCutoverPolicy(ctx, tx); err != nil {
			return err
		}
		if err := s.makeRoles(ctx, source, tx, s.ExcludeObjects); err != nil {
			return err
		}
		if err := s.steps().Save(ctx, tx, plan.Steps); err != nil {
			return err
		}
		steps, err := s.steps().Pending(ctx, tx, 0, origin.StageTables)
		if err != nil {
			return err
		}
		return s.runQuietly(ctx, tx, steps[:min(len(steps), fit)])
	})
}

func (s *Setup) plan(ctx context.Context, source *pgx.Conn, checked *Findings) (*dump.Plan, error) {
	if checked.Scope == nil {
		return &dump.Plan{}, nil
	}
	return dump.NewPlan(ctx, s.reader, source, checked.Inventory, checked.Scope, s.Observer)
}

// Warn logs the warnings, and what a plan leaves out.
func (s *Setup) Warn(checked *Findings, plan *dump.Plan) {
	for _, warning := range checked.Warnings {
		s.Observer.Log.Warn(warning.Object+" "+warning.Cause, "fix", warning.Fix)
	}
	for _, title := range plan.Omitted {
		s.Observer.Log.Warn("not created on the target, since it needs a table that is left out", "object", title)
	}
}

func (s *Setup) createTables(ctx context.Context, target *pgx.Conn) error {
	steps, err := s.steps().Pending(ctx, target, 0, origin.StageTables)
	if err != nil {
		return err
	}
	fit, err := dump.StepsThatFit(ctx, target)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(steps, fit) {
		err := pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error {
			// Another subscription may be creating the same types and functions.
			if err := origin.LockSchema(ctx, tx); err != nil {
				return err
			}
			return s.runQuietly(ctx, tx, some)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Setup) runQuietly(ctx context.Context, tx pgx.Tx, steps []origin.Step) error {
	return pg.Quietly(ctx, tx.Conn(), func() error { return s.steps().Run(ctx, tx, steps) })
}

// publish creates the subscription's own publications, replacing any that an earlier attempt left.
func (s *Setup) publish(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription, inv *catalog.Inventory) error {
	name := sub.Publications[0]
	// The stream cannot be given another publication later, for a keyless table that is yet to come.
	sub.Publications = []string{name, catalog.InsertsPublication(name)}
	if err := s.Store.SetPublications(ctx, target, sub.Publications); err != nil {
		return err
	}
	err := catalog.Republish(ctx, source, sub.Publications, inv.Tables, s.Observer)
	return problem.Explain(err, "publication "+pg.Display(name), "cannot be created on the source", "run `pgratchet check`")
}
