package follow

import (
	"context"
	"errors"
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	watchInterval = time.Second
	owedInterval  = 100 * time.Millisecond
	// restFactor keeps watching to a small share of the time, however large the catalog.
	restFactor  = 30
	longestRest = 10 * time.Second
)

// Poke asks Watch to look now.
func (f *Follower) Poke() { f.poke.Wake() }

// watcher remembers the source as it was when nothing was outstanding.
type watcher struct {
	*Follower
	between  func(context.Context, func() error) error
	snapshot string
	recorded pg.LSN
}

// Watch looks at the source's schema until ctx ends. It returns origin.ErrResync when the workers
// must stop for Follow; what they can run across, it does through between.
func (f *Follower) Watch(ctx context.Context, between func(context.Context, func() error) error) error {
	w := &watcher{Follower: f, between: between}
	for {
		started := time.Now()
		complete, err := w.check(ctx)
		if err != nil && !errors.Is(err, errRestless) {
			return err
		}
		rest := min(max(watchInterval, restFactor*time.Since(started)), longestRest)
		if !complete {
			rest = max(owedInterval, 4*time.Since(started))
		} else if w.settled == "" {
			rest = watchInterval
		}
		select {
		case <-f.poke:
		case <-time.After(rest):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// check reports whether nothing is outstanding. It looks no closer than it must.
func (w *watcher) check(ctx context.Context) (bool, error) {
	position, err := pg.Flushed(ctx, w.source)
	if err != nil {
		return false, err
	}
	var snapshot string
	if err := w.source.QueryRow(ctx, "SELECT pg_current_snapshot()::text").Scan(&snapshot); err != nil {
		return false, err
	}
	if snapshot != w.snapshot {
		current, err := fingerprint(ctx, w.source)
		if err != nil {
			return false, err
		}
		if current != w.settled {
			return w.lookClosely(ctx)
		}
	}
	if w.snapshot = snapshot; position == w.recorded {
		return true, nil
	}
	w.recorded = position
	return true, w.Store.Reports().SetSchemaLSN(ctx, w.target, position)
}

func (w *watcher) lookClosely(ctx context.Context) (bool, error) {
	for w.snapshot, w.settled = "", ""; ; {
		s, err := w.look(ctx)
		if err != nil {
			return false, err
		}
		next, err := s.next(ctx)
		switch {
		case err != nil:
			return false, err
		case next.do != nil && !next.restart:
			if err := w.between(ctx, func() error { return next.do(ctx) }); err != nil {
				return false, err
			}
			continue
		case next.do != nil && s.sub.Phase == origin.PhaseStreaming:
			// In any other phase a copy is under way, which is not worth cutting short.
			return false, origin.ErrResync
		}
		return s.complete(next), s.report(ctx, next)
	}
}
