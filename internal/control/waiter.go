package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// restartGrace lets a run that is being started again show up before its last error is believed.
const restartGrace = 5 * time.Second

// Waiter waits for one marker.
type Waiter struct {
	link     *Link
	poll     time.Duration
	lastSeen time.Time
	// Mark is the marker's position, or zero until it is sent.
	Mark pg.LSN
	// Sub is the subscription as last seen, and Reason why the wait is not over.
	Sub    *origin.Subscription
	Reason string
}

// NewWaiter returns a waiter that looks at least once in each poll.
func NewWaiter(l *Link, poll time.Duration) *Waiter {
	return &Waiter{link: l, poll: poll, Reason: "connecting", lastSeen: time.Now()}
}

// GaveUp is the error for a wait whose context has ended.
func (w *Waiter) GaveUp(ctx context.Context) error {
	return problem.Tag(fmt.Errorf("gave up waiting: %s", w.Reason), ctx.Err())
}

// CatchUp looks until nothing is missing.
func (w *Waiter) Wait(ctx context.Context, source, target *pgx.Conn) error {
	told := w.link.Observer.Waiter()
	defer told.Set("")
	return await.Poll(ctx, w.poll, func() (bool, error) {
		err := w.Look(ctx, source, target)
		told.Set(w.Reason)
		return w.Reason == "", err
	})
}

// Look sends the marker once that makes sense, and brings Sub and Reason up to date.
func (w *Waiter) Look(ctx context.Context, source, target *pgx.Conn) (err error) {
	if w.Sub, err = w.link.Load(ctx, target); errors.Is(err, origin.ErrNotFound) {
		w.Reason = err.Error()
		return nil
	} else if err != nil {
		return err
	}
	if w.Sub.Phase == origin.PhaseCutOver {
		return &problem.Problem{Object: "subscription " + w.link.Name, Cause: "has been cut over, so nothing more is replicated"}
	}
	// A mark before the slot's start would never be streamed, and one in a history that was lost means nothing.
	if w.Sub.Phase == origin.PhaseSetup || w.Sub.Health != origin.Healthy {
		w.Mark = 0
	} else if w.Mark == 0 {
		if err := w.link.RequireSameSource(ctx, source, w.Sub); err != nil {
			return err
		}
		if w.Mark, err = slot.SendMarker(ctx, source); err != nil {
			return err
		}
	}
	unready, resyncs, err := w.link.Store.Objects().Outstanding(ctx, target)
	if err != nil {
		return err
	}
	running, err := w.link.Store.Locks().Running(ctx, target)
	if err != nil {
		return err
	}
	if running {
		w.lastSeen = time.Now()
	} else if w.Sub.LastError != "" && time.Since(w.lastSeen) > restartGrace {
		return &problem.Problem{Object: "the run", Cause: "has stopped", Err: errors.New(w.Sub.LastError)}
	}
	w.Reason = Shortfall(w.Sub, running, unready+resyncs, w.Mark)
	return nil
}
