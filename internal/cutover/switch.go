package cutover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/setup"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	gatePoll = 5 * time.Millisecond
	// hookStop is how long the user's switch may take to stop.
	hookStop = 500 * time.Millisecond
)

func (s *switchover) switchClients(ctx context.Context) error {
	if s.options.OnSwitch != nil {
		if err := s.runHook(ctx); err != nil {
			return err
		}
	}
	return s.repointPools(ctx)
}

// runHook lets the target take over as soon as a client wants to write there, which the hook itself may be waiting for.
func (s *switchover) runHook(ctx context.Context) error {
	defer s.Observer.WaitIfSlow("the switch's command")()
	hooked, stop := context.WithCancel(ctx)
	var failure error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		failure = s.options.OnSwitch(hooked, s.report.LSN)
	}()
	defer func() {
		stop()
		_ = await.Until(context.WithoutCancel(ctx), ended, hookStop)
	}()
	for {
		select {
		case <-ended:
			if failure != nil {
				return fmt.Errorf("the switch failed: %w", failure)
			}
			return nil
		case <-ctx.Done():
			return fmt.Errorf("the switch did not end: %w", ctx.Err())
		case <-time.After(gatePoll):
			if err := s.admitWriter(ctx); err != nil {
				return err
			}
		}
	}
}

func (s *switchover) admitWriter(ctx context.Context) error {
	if s.tookOver() {
		return nil
	}
	// The gate has to outlast the context, to tell whether the cutover can be undone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lapseMargin)
	defer cancel()
	knocking, err := s.hold.gate.knocking(ctx)
	if err != nil || len(knocking.clients) == 0 {
		return err
	}
	return s.takeOver(ctx)
}

// takeOver is the point of no return. It goes on although the caller gives up, since other consumers' slots must follow it at once.
func (s *switchover) takeOver(ctx context.Context) error {
	if err := ctx.Err(); err != nil || s.hold.over {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	if !s.tookOver() {
		err := pgx.BeginFunc(ctx, s.targetConn, func(tx pgx.Tx) error {
			return errors.Join(s.Store.Transition(ctx, tx, origin.TookOver), s.Store.Nudge(ctx, tx))
		})
		if err != nil {
			return err
		}
		s.sub.Phase = origin.PhaseCutOver
	}
	if err := s.placeSlots(ctx); err != nil {
		return err
	}
	s.hold.over = true
	defer s.notePause()
	if s.hold.gate == nil {
		return nil
	}
	return s.hold.gate.open(ctx)
}

func (s *switchover) notePause() {
	if !s.hold.since.IsZero() {
		s.report.Paused = time.Since(s.hold.since)
	}
}

// tidyUp does what need not hold clients.
func (s *switchover) tidyUp(ctx context.Context) error {
	s.hold.close()
	if err := s.stopLapsing(ctx); err != nil {
		return err
	}
	if s.progress.Reverse {
		if err := s.Store.Activate(ctx, s.sourceConn, s.progress.ReverseFrom, s.progress.Fence); err != nil {
			return err
		}
	}
	if err := pg.Quietly(ctx, s.sourceConn, func() error { return setup.ReleaseSource(ctx, s.sourceConn, s.sub, s.Observer) }); err != nil {
		return err
	}
	if s.sub.TargetFence != nil {
		if err := s.removeTriggersFrom(ctx, s.targetConn, pg.Target); err != nil {
			return err
		}
	}
	if s.cargo != nil {
		if err := s.cargo.Analyze(ctx); err != nil {
			return err
		}
	}
	if len(s.progress.Slots) == 0 {
		return s.Store.SetCutover(ctx, s.targetConn, nil)
	}
	if err := s.reportUnread(ctx); err != nil {
		return err
	}
	return s.Store.ClearCutoverUnseen(ctx, s.targetConn)
}
