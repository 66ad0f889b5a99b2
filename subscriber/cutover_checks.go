package subscriber

import (
	"context"
	"errors"
	"fmt"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/cutover"
	"github.com/pgratchet/pgratchet/internal/follow"
	"github.com/pgratchet/pgratchet/internal/inventory"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// survey reads what there is to cut over.
func (s *switchover) survey(ctx context.Context) (err error) {
	if s.objects, err = s.store.Objects(ctx, s.targetConn); err != nil {
		return err
	}
	inv, err := inventory.Take(ctx, s.sourceConn, s.targetConn, follow.InventoryRequest(s.sub))
	if err != nil {
		return err
	}
	s.cargo = cutover.Cargo{Unlogged: inv.Unlogged, Overwrite: s.sub.WayBack, NoOwner: s.sub.NoOwner, NoACL: s.sub.NoACL}
	return nil
}

// requireReady makes the quick checks, and returns the cutover that they allow.
func (s *switchover) requireReady(ctx context.Context) (*origin.Cutover, error) {
	if err := s.survey(ctx); err != nil {
		return nil, err
	}
	blockers, err := s.cargo.Check(ctx, s.sourceConn, s.targetConn)
	if err != nil {
		return nil, err
	}
	// A way back that a killed cutover began would otherwise be left behind, with its slot.
	progress := &origin.Cutover{Reverse: s.options.Reverse || (s.sub.Cutover != nil && s.sub.Cutover.Reverse)}
	if s.options.Fence == FenceReadOnly {
		var more []*Problem
		if progress.Fence, more, err = cutover.PlanFence(ctx, s.sourceConn); err != nil {
			return nil, err
		}
		blockers = append(blockers, more...)
	}
	running, err := s.store.Running(ctx, s.targetConn)
	if err != nil {
		return nil, err
	}
	unready, resyncs, err := s.store.Outstanding(ctx, s.targetConn)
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
		blockers = append(blockers, &Problem{Object: subject, Cause: "is not running", Fix: "start `pgratchet run`"})
	case s.sub.Health != origin.Healthy || s.sub.Phase != origin.PhaseStreaming || unready+resyncs > 0:
		blockers = append(blockers, &Problem{Object: subject, Cause: "is not ready: " + shortfall(s.sub, true, unready+resyncs, 0), Fix: caughtUp})
	case lag > s.options.MaxLag:
		blockers = append(blockers, &Problem{Object: subject, Cause: fmt.Sprintf("lags by %d bytes, more than --max-lag", lag), Fix: caughtUp})
	}
	return progress, blocked(blockers)
}

// requireResumable makes the checks for finishing a cutover whose fence is up.
func (s *switchover) requireResumable(ctx context.Context) error {
	if err := s.survey(ctx); err != nil {
		return err
	}
	blockers, err := s.cargo.Check(ctx, s.sourceConn, s.targetConn)
	if err != nil {
		return err
	}
	if s.options.Reverse && !s.sub.Cutover.Reverse {
		blockers = append(blockers, &Problem{
			Object: "the interrupted cutover", Cause: "was begun without --reverse", Fix: "finish it without, or run `pgratchet cutover --abort` first",
		})
	}
	return blocked(blockers)
}

func (s *switchover) catchUpInTime(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	err := s.catchUp(limited)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return fmt.Errorf("the target did not catch up within --timeout %s: %w", s.options.Timeout, err)
	}
	return err
}

// requireCaughtUp also refuses drift, and tables that are not replicated.
func (s *switchover) requireCaughtUp(ctx context.Context) error {
	if err := s.catchUpInTime(ctx); err != nil {
		return err
	}
	if err := s.settleInsertsOnly(ctx); err != nil {
		return err
	}
	v, err := s.newVerifier(ctx, false)
	if err != nil {
		return err
	}
	if err := blocked(v.sub.Unreplicated); err != nil || s.options.AllowDrift {
		return errors.Join(err, s.survey(ctx))
	}
	drift, err := v.drift(ctx)
	if err != nil || len(drift) == 0 {
		return errors.Join(err, s.survey(ctx))
	}
	return blocked([]*Problem{{
		Object: "the target's schema", Cause: "has drifted from the source's:\n" + (&compare.Report{Schema: drift}).String(),
		Fix: "run that SQL on the target, or accept the difference with --allow-drift",
	}})
}

func (s *switchover) requireEqual(ctx context.Context) error {
	report, err := s.verify(ctx, VerifyOptions{AllowDrift: true})
	if err != nil || report.Equal {
		return err
	}
	return blocked([]*Problem{{Object: "the target", Cause: "differs from the source:\n" + report.String(), Fix: "run `pgratchet verify --repair`"}})
}
