package subscriber

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 10 * time.Second
)

var errCutOver = errors.New("the subscription has been cut over")

// runner is one call of Run.
type runner struct {
	*client
	// reserved sets up the way back of a cutover.
	reserved bool
	// stored is set once the subscription has a row to write to.
	stored atomic.Bool
	// established is set once the addresses are known to be right, so that a failure to connect is an outage.
	established atomic.Bool
	// sourceLSN is the source's position when last seen.
	sourceLSN atomic.Uint64
	vitals    vitals
	// streamed is the target's position when last seen streaming.
	streamed atomic.Uint64
}

// Run sets a subscription up if it is new, copies what has not been copied, and streams until
// ctx ends or it is cut over; then it returns nil. Outages are waited out for as long as they last. Anything that
// retrying cannot fix is returned, and after the fix the same call carries on where it stopped.
//
// While another Run of the same name is alive, this one waits to take over.
func Run(ctx context.Context, config Config) error {
	c, err := newClient(config, sourceRequired)
	if err != nil {
		return err
	}
	r := &runner{client: c}
	stop, err := r.publishVitals(ctx)
	if err != nil {
		return err
	}
	defer stop()
	if err = r.persist(ctx, r.lead); errors.Is(err, errCutOver) {
		r.observer.Log.Info("the subscription has been cut over, so there is nothing more to replicate; `pgratchet drop` removes its state")
		return nil
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Whatever failed did so because it was stopped.
	}
	return err
}

// persist repeats attempt, with backoff, until it fails in a way that retrying cannot fix.
func (r *runner) persist(ctx context.Context, attempt func(context.Context) error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstRetry, slowestRetry
	for {
		started, streamed := time.Now(), r.streamed.Load()
		err := attempt(ctx)
		if ctx.Err() != nil || !r.worthRetrying(err) {
			return err
		}
		if errors.Is(err, origin.ErrResync) {
			continue
		}
		// An attempt that got somewhere ended the last outage, so this is a new one.
		if time.Since(started) > slowestRetry || r.streamed.Load() != streamed {
			pauses.Reset()
		}
		pause := pauses.NextBackOff()
		r.observer.Count(telemetry.Reconnects, 1)
		r.observer.Log.Warn("will try again", "in", pause.Round(time.Millisecond), "error", err)
		if err := pg.Pause(ctx, pause); err != nil {
			return err
		}
	}
}

// noteProgress passes over a copy, beside which the position moves even if every attempt fails.
func (r *runner) noteProgress(sub *origin.Subscription) {
	if sub.Phase == origin.PhaseStreaming {
		r.streamed.Store(uint64(sub.Position))
	}
}

func (r *runner) worthRetrying(err error) bool {
	return problem.Transient(err) && (r.established.Load() || !errors.Is(err, pg.ErrUnreachable))
}

// lead becomes the one run of this name, and stays so across the workers' restarts.
func (r *runner) lead(ctx context.Context) error {
	lease, err := r.acquireLease(ctx)
	if err != nil {
		return err
	}
	defer lease.release()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return lease.keep(ctx) })
	group.Go(func() error {
		return r.persist(ctx, func(ctx context.Context) error {
			err := r.session(ctx, lease)
			if ctx.Err() == nil && err != nil && !errors.Is(err, origin.ErrResync) && !errors.Is(err, errCutOver) {
				lease.recordError(ctx, err)
			}
			return err
		})
	})
	return group.Wait()
}
