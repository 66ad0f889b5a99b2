package setup

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/follow"
	"github.com/pgratchet/pgratchet/origin"
)

// Check makes the checks that Run would, and rehearses what Run would do. It changes nothing.
func (s *Setup) Check(ctx context.Context, source, target *pgx.Conn) (*Findings, error) {
	defer s.closeReader()
	sub, err := s.LoadIfAny(ctx, target)
	if err != nil {
		return nil, err
	}
	if sub != nil {
		if err := s.RequireSameSource(ctx, source, sub); err != nil {
			return nil, err
		}
	}
	return s.preflight(ctx, source, target, sub, true)
}

// RequirePossible fails if Run could not set up a new subscription. It changes nothing.
func (s *Setup) RequirePossible(ctx context.Context, source, target *pgx.Conn) error {
	defer s.closeReader()
	_, err := s.requireNoBlocker(ctx, source, target, nil)
	return err
}

func (s *Setup) requireNoBlocker(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription) (*Findings, error) {
	checked, err := s.preflight(ctx, source, target, sub, false)
	if err != nil {
		return nil, err
	}
	return checked, problem.Blocked(checked.Blockers...)
}

func (s *Setup) request(source, target *pgx.Conn) checkRequest {
	return checkRequest{
		Source: source, Target: target, Link: s.Link, Roles: s.Roles, OverwriteTarget: s.OverwriteTarget,
		Slot: cmp.Or(s.Slot, s.Name), NamedSlot: s.Slot != "",
		Publication: cmp.Or(s.Publication, s.Name), NamedPublication: s.Publication != "", Choice: s.Choice, Filter: s.Filter(),
		CreateSchema: s.CreateSchema, PGBin: s.PGBin, NoOwner: s.NoOwner, NoACL: s.NoACL, OpenReader: s.openReader,
		AllowKeyless: s.AllowKeyless, KeepRows: s.NoCopy || s.Reconcile, NoCopy: s.NoCopy, WayBack: s.Reserved,
		StartLSN: s.StartLSN, Snapshot: s.Snapshot, TableJobs: s.TableJobs, IndexJobs: s.IndexJobs,
	}
}

// preflight checks a new subscription as configured, or a stored one as it was defined or is to be reselected.
func (s *Setup) preflight(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription, rehearse bool) (_ *Findings, err error) {
	request := s.request(source, target)
	request.Stored, request.Rehearse, request.Reselect = sub, rehearse, s.reselects(sub)
	if sub == nil {
		return preflight(ctx, request)
	}
	if err := s.requireSameDefinition(sub); err != nil {
		return nil, err
	}
	if !request.Reselect {
		request.Choice = sub.Choice
	}
	request.Slot, request.Publication, request.CreateSchema = sub.Slot, sub.Publications[0], false
	request.SchemaCopied, request.Created = s.CreateSchema && sub.Phase == origin.PhaseSetup, s.created
	if request.Filter, err = follow.LoadFilter(ctx, target, s.Store, request.Choice); err != nil {
		return nil, err
	}
	return preflight(ctx, request)
}

// requireSameDefinition refuses options that contradict what was fixed at set-up. Leaving them out is fine.
func (s *Setup) requireSameDefinition(sub *origin.Subscription) error {
	flag, fix := s.Contradiction(sub.Choice), "leave the option out to carry on as before"
	switch {
	case s.Slot != "" && s.Slot != sub.Slot && sub.Slot != s.SpareSlot():
		flag = "--slot"
	case s.Publication != "" && s.Publication != sub.Publications[0]:
		flag = "--publication"
	case flag == "" || s.Reselect:
		return nil
	default:
		fix += "; to change what is replicated, give the whole new selection with --reselect"
	}
	return problem.Tag(&problem.Problem{Object: "subscription " + s.Name, Cause: "was set up with another " + flag, Fix: fix}, problem.ErrInvalidConfig)
}
