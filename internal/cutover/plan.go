package cutover

import (
	"cmp"
	"context"

	"github.com/pgratchet/pgratchet/internal/setup"
	"github.com/pgratchet/pgratchet/origin"
)

// step is one part of a cutover.
type step struct {
	title string
	run   func(context.Context) error
}

func (s *switchover) cutOver(ctx context.Context) error {
	steps, err := s.plan(ctx)
	if err != nil {
		return err
	}
	for _, step := range steps {
		s.report.Steps = append(s.report.Steps, step.title)
		if s.options.DryRun {
			continue
		}
		s.Observer.Log.Info("cutover: " + step.title)
		if err := step.run(ctx); err != nil {
			return s.failed(ctx, err)
		}
	}
	s.report.Done, s.report.LSN = !s.options.DryRun, cmp.Or(s.report.LSN, s.sub.Position)
	return nil
}

// plan returns the steps that are left to do.
func (s *switchover) plan(ctx context.Context) (steps []step, err error) {
	finish := step{"release the source's slot and publication", s.finish}
	if s.sub.Cutover != nil {
		s.report.Reverse = s.sub.Cutover.Reverse
	}
	switch {
	case s.sub.Phase == origin.PhaseCutOver && s.sub.Cutover == nil:
		return nil, nil
	case s.sub.Phase == origin.PhaseCutOver:
		return []step{finish}, nil
	}
	if fenced, err := s.leftFenced(ctx); err != nil {
		return nil, err
	} else if fenced {
		// The target may have taken writes already, so comparing it again would prove nothing.
		return []step{{"finish the cutover that was interrupted", s.switchWrites}, finish}, s.requireResumable(ctx)
	}
	progress, err := s.requireReady(ctx)
	if err != nil {
		return nil, err
	}
	s.report.Reverse = progress.Reverse
	steps = append(steps, step{"let the target catch up, and look for changes to the schema", s.requireCaughtUp})
	if !s.options.NoVerify {
		steps = append(steps, step{"compare every row and sequence", s.requireEqual})
	}
	steps = append(steps, step{"refresh the target's materialized views and statistics", func(ctx context.Context) error {
		return refresh(ctx, s.sourceConn, s.targetConn)
	}})
	if progress.Reverse && s.options.DryRun {
		if err := s.checkReverse(ctx); err != nil {
			return nil, err
		}
	}
	if progress.Reverse {
		steps = append(steps, step{"prepare replication back to the source", func(ctx context.Context) error { return s.prepareReverse(ctx, progress) }})
	}
	title := "pause writes, drain the stream, make the source read-only, set the sequences, and check that nothing came after"
	if progress.Fence == nil {
		title = "drain the stream, set the sequences, and check that nothing came after"
	}
	return append(steps, step{title, func(ctx context.Context) error {
		if err := s.requireStillNoDrift(ctx); err != nil {
			return err
		}
		if _, err := s.catchUpInTime(ctx); err != nil {
			return err
		}
		progress.Prepared = true
		if err := s.saveProgress(ctx, progress); err != nil {
			return err
		}
		return s.switchWrites(ctx)
	}}, finish), nil
}

// leftFenced reports whether a cutover was killed with its fence up. One that was killed
// earlier starts afresh, since the source has been in use and its checks are out of date.
func (s *switchover) leftFenced(ctx context.Context) (bool, error) {
	if progress := s.sub.Cutover; progress == nil || !progress.Prepared || progress.Fence == nil {
		return false, nil
	}
	return isFenced(ctx, s.sourceConn)
}

// finish does what follows the target's taking over. Each part can be done again.
func (s *switchover) finish(ctx context.Context) error {
	if err := s.Store.Nudge(ctx, s.targetConn); err != nil {
		return err
	}
	if progress := s.sub.Cutover; progress.Reverse {
		if err := s.Store.Activate(ctx, s.sourceConn, progress.ReverseFrom, progress.Fence); err != nil {
			return err
		}
	}
	if err := setup.ReleaseSource(ctx, s.sourceConn, s.sub, s.Observer); err != nil {
		return err
	}
	return s.saveProgress(ctx, nil)
}
