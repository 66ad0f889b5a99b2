package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/fence"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// Once the source is closed, clients can turn to the target: by themselves at their first error, or sent by the switch.
// Opening the source again would then leave some writes on each side.

// lingering is how long a session has to last to be taken for a client's that stays.
const lingering = 500 * time.Millisecond

// errSwitched refuses to open the source while clients use the target.
var errSwitched = errors.New("clients may have reached the target")

// noteBystanders comes just before the source is first closed.
func (s *switchover) noteBystanders(ctx context.Context) (err error) {
	if !s.hold.resumed {
		s.progress.Bystanders, err = fence.Clients(ctx, s.targetConn)
	}
	return err
}

// newcomers returns the sessions that have begun on the target since then, and stay.
func (s *switchover) newcomers(ctx context.Context) (staying []int32, err error) {
	if s.progress.Bystanders == nil {
		return nil, nil
	}
	if staying, err = fence.Clients(ctx, s.targetConn); err != nil {
		return nil, err
	}
	deadline := time.Now().Add(lingering)
	err = await.Poll(ctx, 4*gatePoll, func() (bool, error) {
		now, err := fence.Clients(ctx, s.targetConn)
		staying = slices.DeleteFunc(staying, func(pid int32) bool { return slices.Contains(s.progress.Bystanders, pid) || !slices.Contains(now, pid) })
		return len(staying) == 0 || time.Now().After(deadline), err
	})
	return staying, err
}

// requireNobodySwitched comes before any undoing.
func (s *switchover) requireNobodySwitched(ctx context.Context, now situation) error {
	// With its fence lifted by hand, the source is in use again whatever has become of the target.
	if !now.isResumable() {
		return nil
	}
	if err := s.requirePoolsUnmoved(ctx); err != nil {
		return err
	}
	newcomers, err := s.newcomers(ctx)
	if err != nil {
		return err
	}
	waiting, watched := s.hold.waitingWriters(ctx)
	sealed := watched && s.hold.gate.isSealed()
	if sealed && !s.progress.Hooked {
		return s.planSendingBack(ctx, newcomers, waiting)
	}
	switch {
	case len(waiting) > 0:
		return fmt.Errorf("%w: its sessions %v are waiting to write", errSwitched, waiting)
	case len(newcomers) > 0:
		return fmt.Errorf("%w: its sessions %v have begun since the source was closed", errSwitched, newcomers)
	case sealed || (watched && !s.progress.Hooked):
		return nil
	case s.progress.DrainedAt == 0:
		// A target that has not caught up differs anyway, and clients were told to keep off it.
		return nil
	}
	return s.requireUnwritten(ctx)
}

// planSendingBack is for clients that came by themselves and have written nothing. Once ended, they find the source open.
func (s *switchover) planSendingBack(ctx context.Context, newcomers, waiting []int32) error {
	s.hold.strays = newcomers
	immune, err := fence.Immune(ctx, s.targetConn, slices.Concat(newcomers, waiting))
	if slices.ContainsFunc(waiting, func(pid int32) bool { return slices.Contains(immune, pid) }) {
		return fmt.Errorf("%w: its sessions %v are waiting to write, and the role may not end them", errSwitched, waiting)
	}
	if len(immune) > 0 {
		s.warn(&problem.Problem{
			Object: fmt.Sprintf("the target's sessions %v", immune), Cause: "began while the source was closed, and the role may not end them",
			Fix: "if they are the application's, have it connect again before it writes there",
		})
	}
	return err
}

// requireUnwritten stands in for a gate that was not there all along.
func (s *switchover) requireUnwritten(ctx context.Context) error {
	defer s.Observer.WaitIfSlow("the rows are being compared, to see whether a client has written on the target; if you know that none has, " + reopenByHand)()
	objects, err := s.Store.Objects().All(ctx, s.targetConn)
	if err != nil {
		return err
	}
	differing, err := s.verifier.DifferingAtRest(ctx, origin.OfKind(objects, origin.Table), s.sub.Definition)
	if len(differing) > 0 {
		return fmt.Errorf("%w: it differs from the source in %s", errSwitched, pg.Some(differing))
	}
	return err
}
