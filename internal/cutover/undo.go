package cutover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// undoTimeout bounds lifting the fence, which goes on even when the caller has given up.
const undoTimeout = 30 * time.Second

// failed undoes what has been done, unless the target has taken over.
func (s *switchover) failed(ctx context.Context, cause error) error {
	if s.sub.Cutover == nil {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	// The old connections may be broken, or may still be committing.
	pg.Close(s.sourceConn)
	pg.Close(s.targetConn)
	err := s.Connected(ctx, func(source, target *pgx.Conn) error {
		err := s.attach(ctx, source, target, errors.New("the earlier connection lingers"))
		if err != nil || s.sub.Phase == origin.PhaseCutOver || s.sub.Cutover == nil {
			return err
		}
		return s.undo(ctx)
	})
	switch {
	case err != nil:
		return fmt.Errorf("%w\nThe cutover could not be undone either, so the source may still be read-only: %w\n"+
			"  fix: run `pgratchet cutover --abort`, or `pgratchet cutover` to finish", cause, err)
	case s.sub.Phase == origin.PhaseCutOver:
		return fmt.Errorf("the target has taken over, but tidying up failed: %w\n  fix: run `pgratchet cutover` again", cause)
	}
	return fmt.Errorf("%w\nThe cutover was undone: the source takes writes, and streaming goes on", cause)
}

func (s *switchover) undo(ctx context.Context) error {
	if progress := s.sub.Cutover; progress.Fence != nil && progress.Prepared {
		if err := liftFence(ctx, s.sourceConn, progress.Fence); err != nil {
			return err
		}
	}
	if s.sub.TargetFence != nil {
		if err := restoreFence(ctx, s.targetConn); err != nil {
			return err
		}
	}
	if s.sub.Cutover.Reverse {
		if err := s.dropReverse(ctx); err != nil {
			return err
		}
	}
	return s.saveProgress(ctx, nil)
}
