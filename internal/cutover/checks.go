package cutover

import (
	"context"
	"fmt"
	"strings"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/drift"
	"github.com/pgratchet/pgratchet/internal/schema/follow"
	"github.com/pgratchet/pgratchet/origin"
)

// survey reads what there is to cut over.
func (s *switchover) survey(ctx context.Context) (err error) {
	if s.objects, err = s.Store.Objects().All(ctx, s.targetConn); err != nil {
		return err
	}
	inv, err := catalog.TakeInventory(ctx, s.sourceConn, s.targetConn, follow.InventoryRequest(s.sub.Definition))
	if err != nil {
		return err
	}
	s.cargo = cargo{Unlogged: inv.Unlogged, Overwrite: s.sub.WayBack, NoOwner: s.sub.NoOwner, NoACL: s.sub.NoACL}
	return nil
}

// requireReady makes the quick checks, and returns the cutover that they allow.
func (s *switchover) requireReady(ctx context.Context) (*origin.Cutover, error) {
	if err := s.survey(ctx); err != nil {
		return nil, err
	}
	blockers, err := s.cargo.check(ctx, s.sourceConn, s.targetConn)
	if err != nil {
		return nil, err
	}
	// A way back that a killed cutover began would otherwise be left behind, with its slot.
	progress := &origin.Cutover{Reverse: s.options.Reverse || (s.sub.Cutover != nil && s.sub.Cutover.Reverse)}
	if s.options.Fence {
		var more []*problem.Problem
		if progress.Fence, more, err = planFence(ctx, s.sourceConn); err != nil {
			return nil, err
		}
		blockers = append(blockers, more...)
	}
	running, err := s.Store.Locks().Running(ctx, s.targetConn)
	if err != nil {
		return nil, err
	}
	unready, resyncs, err := s.Store.Objects().Outstanding(ctx, s.targetConn)
	if err != nil {
		return nil, err
	}
	flushed, err := pg.Flushed(ctx, s.sourceConn)
	if err != nil {
		return nil, err
	}
	subject, caughtUp := "subscription "+s.Name, "run `pgratchet wait` first"
	switch lag := flushed.BytesAfter(s.sub.Position); {
	case !running:
		blockers = append(blockers, &problem.Problem{Object: subject, Cause: "is not running", Fix: "start `pgratchet run`"})
	case s.sub.Health != origin.Healthy || s.sub.Phase != origin.PhaseStreaming || unready+resyncs > 0:
		blockers = append(blockers, &problem.Problem{Object: subject, Cause: "is not ready: " + control.Shortfall(s.sub, true, unready+resyncs, 0), Fix: caughtUp})
	case lag > s.options.MaxLag:
		blockers = append(blockers, &problem.Problem{Object: subject, Cause: fmt.Sprintf("lags by %d bytes, more than --max-lag", lag), Fix: caughtUp})
	}
	return progress, problem.Blocked(blockers...)
}

// requireResumable makes the checks for finishing a cutover whose fence is up.
func (s *switchover) requireResumable(ctx context.Context) error {
	if err := s.survey(ctx); err != nil {
		return err
	}
	blockers, err := s.cargo.check(ctx, s.sourceConn, s.targetConn)
	if err != nil {
		return err
	}
	if s.options.Reverse && !s.sub.Cutover.Reverse {
		blockers = append(blockers, &problem.Problem{
			Object: "the interrupted cutover", Cause: "was begun without --reverse", Fix: "finish it without, or run `pgratchet cutover --abort` first",
		})
	}
	return problem.Blocked(blockers...)
}

func (s *switchover) catchUpInTime(ctx context.Context) (control.State, error) {
	limited, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	state, err := control.CatchUp(limited, s.Link)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		err = fmt.Errorf("the target did not catch up within --timeout %s: %w", s.options.Timeout, err)
	}
	return state, err
}

// requireCaughtUp also refuses drift, and tables that are not replicated.
func (s *switchover) requireCaughtUp(ctx context.Context) error {
	state, err := s.catchUpInTime(ctx)
	if err != nil {
		return err
	}
	if err := s.verifier.RepairInsertsOnly(ctx, state); err != nil {
		return err
	}
	// That may have taken as long as a copy.
	if state, err = s.ReadState(ctx, s.targetConn); err != nil {
		return err
	} else if state.Sub == nil {
		return s.NotFound(ctx, s.targetConn)
	}
	if err := problem.Blocked(state.Sub.Unreplicated...); err != nil {
		return err
	}
	uncompared, err := s.requireNoDrift(ctx, state)
	if err != nil {
		return err
	}
	if len(uncompared) > 0 {
		s.Observer.Log.Warn("not compared, so see for yourself that the target has what it needs of them: " + strings.Join(uncompared, ", "))
	}
	return s.survey(ctx)
}

// requireStillNoDrift looks at the schema again, since the slow work may have taken hours.
func (s *switchover) requireStillNoDrift(ctx context.Context) error {
	if s.options.AllowDrift {
		return nil
	}
	state, err := s.catchUpInTime(ctx)
	if err != nil {
		return err
	}
	_, err = s.requireNoDrift(ctx, state)
	return err
}

// requireNoDrift returns what was not compared. A run that follows the whole schema promises all of it, so it allows no gaps.
func (s *switchover) requireNoDrift(ctx context.Context, state control.State) (uncompared []string, err error) {
	if s.options.AllowDrift {
		return nil, nil
	}
	differences, uncompared, err := s.verifier.DescribeDrift(ctx, state)
	if err != nil {
		return nil, err
	}
	var blockers []*problem.Problem
	if differences != "" {
		blockers = append(blockers, &problem.Problem{
			Object: "the target's schema", Cause: "has drifted from the source's:\n" + differences,
			Fix: "run that SQL on the target, or accept the difference with --allow-drift",
		})
	}
	if gaps := drift.Gaps(uncompared); len(gaps) > 0 && state.Sub.Converges {
		blockers = append(blockers, &problem.Problem{
			Object: "the schemas", Cause: "could not be compared in full; left out: " + strings.Join(gaps, ", "),
			Fix: fmt.Sprintf("name the directory of pg_dump %d or newer with --pg-bin, and see that each role may read every table, "+
				"and the target's may create temporary ones; or do without that proof with --allow-drift", max(pg.Major(s.sourceConn), pg.Major(s.targetConn))),
		})
	}
	return uncompared, problem.Blocked(blockers...)
}

func (s *switchover) requireEqual(ctx context.Context) error {
	differences, err := s.verifier.DescribeDifferences(ctx)
	if differences == "" {
		return err
	}
	return problem.Blocked(&problem.Problem{Object: "the target", Cause: "differs from the source:\n" + differences, Fix: "run `pgratchet verify --repair`"})
}
