package subscriber

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/stream"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	waitPoll = 50 * time.Millisecond
	// restartGrace lets a run that is being started again show up before its last error is believed.
	restartGrace = 5 * time.Second
)

// Wait returns once the subscription exists and is healthy, every object is ready, and all that
// the source committed before the call is on the target, sequences included. It fails early if
// the run has stopped with an error. If ctx ends first, the error says what was still missing.
func Wait(ctx context.Context, config Config) error {
	c, err := newClient(config, sourceRequired)
	if err != nil {
		return err
	}
	defer c.logWaits()()
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	if err := c.settleInsertsOnly(ctx); err != nil {
		return err
	}
	return c.onTarget(ctx, func(target *pgx.Conn) error {
		sub, err := c.load(ctx, target)
		if err != nil {
			return err
		}
		for _, refusal := range sub.Unreplicated {
			c.observer.Log.Warn(refusal.Object+" "+refusal.Cause, "fix", refusal.Fix)
		}
		return nil
	})
}

// catchUp waits for all that is streamed, through any outage.
func (c *client) catchUp(ctx context.Context) error {
	w := c.newWaiter(waitPoll)
	for reached := false; ; {
		err := c.connected(ctx, func(source, target *pgx.Conn) error {
			reached = true
			return w.wait(ctx, source, target)
		})
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return w.gaveUp(ctx)
		case !problem.Transient(err) || (!reached && errors.Is(err, pg.ErrUnreachable)):
			return err
		}
		w.reason = err.Error()
		_ = pg.Pause(ctx, 4*waitPoll)
	}
}

// waiter waits for one mark.
type waiter struct {
	*client
	poll time.Duration
	mark LSN
	// sub is the subscription as last seen, and reason why the wait is not over.
	sub      *origin.Subscription
	reason   string
	lastSeen time.Time
}

func (c *client) newWaiter(poll time.Duration) *waiter {
	return &waiter{client: c, poll: poll, reason: "connecting", lastSeen: time.Now()}
}

func (w *waiter) gaveUp(ctx context.Context) error {
	return classify(fmt.Errorf("gave up waiting: %s", w.reason), ctx.Err())
}

func (w *waiter) wait(ctx context.Context, source, target *pgx.Conn) error {
	told := w.observer.Waiter()
	defer told.Set("")
	return pg.Poll(ctx, w.poll, func() (bool, error) {
		err := w.look(ctx, source, target)
		told.Set(w.reason)
		return w.reason == "", err
	})
}

func (w *waiter) look(ctx context.Context, source, target *pgx.Conn) (err error) {
	if w.sub, err = w.load(ctx, target); errors.Is(err, ErrNotFound) {
		w.reason = err.Error()
		return nil
	} else if err != nil {
		return err
	}
	if w.sub.Phase == origin.PhaseCutOver {
		return &Problem{Object: "subscription " + w.Name, Cause: "has been cut over, so nothing more is replicated"}
	}
	// A mark before the slot's start would never be streamed, and one in a history that was lost means nothing.
	if w.sub.Phase == origin.PhaseSetup || w.sub.Health != origin.Healthy {
		w.mark = 0
	} else if w.mark == 0 {
		if err := w.requireSameSource(ctx, source, w.sub); err != nil {
			return err
		}
		if w.mark, err = stream.Mark(ctx, source); err != nil {
			return err
		}
	}
	unready, resyncs, err := w.store.Outstanding(ctx, target)
	if err != nil {
		return err
	}
	running, err := w.store.Running(ctx, target)
	if err != nil {
		return err
	}
	if running {
		w.lastSeen = time.Now()
	} else if w.sub.LastError != "" && time.Since(w.lastSeen) > restartGrace {
		return &Problem{Object: "the run", Cause: "has stopped", Err: errors.New(w.sub.LastError)}
	}
	w.reason = shortfall(w.sub, running, unready+resyncs, w.mark)
	return nil
}

// shortfall says what is missing, or "" if nothing is.
func shortfall(sub *origin.Subscription, running bool, unready int, mark LSN) (reason string) {
	switch {
	case !running:
		return "no run is alive; start `pgratchet run`"
	case sub.NeededSQL != "" && sub.Schema < mark:
		return "the source's schema has changed; run this on the target:\n" + sub.NeededSQL
	case sub.Health != origin.Healthy:
		reason = "the subscription is " + string(sub.Health)
	case unready > 0:
		reason = fmt.Sprintf("%d tables and sequences are not ready", unready)
	case sub.Phase != origin.PhaseStreaming:
		reason = "the subscription is in phase " + string(sub.Phase)
	case mark == 0 || sub.Position < mark:
		reason = fmt.Sprintf("the target is at %s, %d bytes before %s", sub.Position, mark.BytesAfter(sub.Position), mark)
	case sub.Sequences < mark:
		reason = "sequences are not up to date"
	case sub.Schema < mark:
		reason = "the source's schema is being followed"
	default:
		return ""
	}
	for _, detail := range []string{sub.Waiting, sub.LastError} {
		if detail != "" {
			reason += "; " + detail
		}
	}
	return reason
}

// logWaits logs what a command is waiting for, once that takes a while, until the returned function is called.
func (c *client) logWaits() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for logged, pause := "", time.Second; pg.Pause(ctx, pause) == nil; {
			if waiting := c.observer.Waiting(); waiting != logged && waiting != "" {
				c.observer.Log.Info("waiting: " + waiting)
				logged, pause = waiting, min(2*pause, 10*time.Second)
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}
