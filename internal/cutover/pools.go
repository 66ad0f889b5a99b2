package cutover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/cutover/pgbouncer"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// firstPoolWait is how long clients are held for another's open transaction before they are let go for as long. It grows with each try.
const firstPoolWait = 500 * time.Millisecond

// findPools adds to the progress the pools that lead to the source. Those that an interrupted cutover found stand.
func (s *switchover) findPools(ctx context.Context) (blockers []*problem.Problem, err error) {
	for _, console := range s.options.Consoles {
		if err := console.RequireAdmin(ctx); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(s.progress.Poolers, func(p origin.Pooler) bool { return isConsoleOf(p, console) }) {
			continue
		}
		pools, err := console.Pools(ctx)
		if err != nil {
			return nil, err
		}
		source, err := pgbouncer.Identify(ctx, s.sourceConn)
		if err != nil {
			return nil, err
		}
		pooler := origin.Pooler{Console: console.WithoutPassword(), Pools: map[string]string{}}
		var others []string
		for _, pool := range pools {
			if !pool.LeadsTo(source) {
				others = append(others, pool.Name+" to "+pool.Place())
				continue
			}
			pooler.Pools[pool.Name] = pool.Place()
			if pool.BySession {
				s.warn(&problem.Problem{
					Object: fmt.Sprintf("pool %s of %s", pool.Name, console), Cause: "is in session mode, so it pauses only once each of its clients has disconnected",
					Fix: "if they keep their connections, set pool_mode = transaction, or leave out --pgbouncer",
				})
			}
		}
		if len(pooler.Pools) == 0 {
			blockers = append(blockers, &problem.Problem{
				Object: console.String(), Cause: fmt.Sprintf("has no pool that leads to %s (it has: %s)", s.Source, pg.Some(others)),
				Fix: "correct --pgbouncer; if it knows the source by another address, have a client use the pool, which then shows by its sessions",
			})
		}
		s.progress.Poolers = append(s.progress.Poolers, pooler)
	}
	return blockers, nil
}

func isConsoleOf(pooler origin.Pooler, console *pgbouncer.Console) bool {
	stored, err := pgbouncer.New(pooler.Console)
	return err == nil && stored.String() == console.String()
}

func poolNames(pooler origin.Pooler) []string { return slices.Sorted(maps.Keys(pooler.Pools)) }

func (s *switchover) describePools() string {
	var names []string
	if s.progress != nil {
		for _, pooler := range s.progress.Poolers {
			names = append(names, poolNames(pooler)...)
		}
	}
	return "PgBouncer's pools: " + strings.Join(names, ", ")
}

// eachPooler works on all at once, and on each whatever becomes of the others.
// One that was not given again is reached as it was stored, with no password of its own.
func (s *switchover) eachPooler(poolers []origin.Pooler, work func(*pgbouncer.Console, origin.Pooler) error) error {
	var group errgroup.Group
	errs := make([]error, len(poolers))
	for i, pooler := range poolers {
		group.Go(func() error {
			if given := slices.IndexFunc(s.options.Consoles, func(c *pgbouncer.Console) bool { return isConsoleOf(pooler, c) }); given >= 0 {
				errs[i] = work(s.options.Consoles[given], pooler)
				return nil
			}
			console, err := pgbouncer.New(pooler.Console)
			if err != nil {
				return err
			}
			defer console.Close()
			errs[i] = work(console, pooler)
			return nil
		})
	}
	return errors.Join(group.Wait(), errors.Join(errs...))
}

// pausePools keeps VACUUM off the tables first, since that can take a second for which no client should wait.
func (s *switchover) pausePools(ctx context.Context) error {
	told := s.Observer.Waiter()
	defer told.Set("")
	for wait := firstPoolWait; ; wait += wait / 2 {
		if s.hold.pause != nil {
			if err := s.hold.pause.prepare(ctx); err != nil {
				return err
			}
		}
		told.Set("open transactions of PgBouncer's clients")
		s.hold.since = time.Now()
		brief, cancel := context.WithTimeout(ctx, wait)
		err := s.eachPooler(s.progress.Poolers, func(c *pgbouncer.Console, p origin.Pooler) error { return c.Pause(brief, poolNames(p)) })
		outlasted := brief.Err() != nil
		cancel()
		if err == nil || !outlasted {
			return err
		}
		if err := s.restBetweenPauses(ctx, wait); err != nil {
			return fmt.Errorf("PgBouncer's clients did not end their transactions or, in session mode, disconnect: %w", err)
		}
	}
}

// restBetweenPauses holds nothing, since a client's transaction may be waiting for a lock of ours.
func (s *switchover) restBetweenPauses(ctx context.Context, rest time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.hold.pause != nil {
		if err := s.hold.pause.rest(ctx); err != nil {
			return err
		}
	}
	if err := s.resumePools(ctx); err != nil {
		return err
	}
	return await.Pause(ctx, rest)
}

// repointPools reloads, and requires every pool to have left the source.
func (s *switchover) repointPools(ctx context.Context) error {
	if len(s.progress.Poolers) == 0 {
		return nil
	}
	target, err := pgbouncer.Identify(ctx, s.targetConn)
	if err != nil {
		return err
	}
	s.hold.reloaded = true
	return s.eachPool(ctx, true, func(object string, pool pgbouncer.Pool, moved bool) error {
		if !moved {
			return &problem.Problem{Object: object, Cause: "still leads to the source", Fix: "have its entry in the configuration file name the target, before the cutover or in --on-switch"}
		}
		if !pool.LeadsTo(target) {
			s.warn(&problem.Problem{Object: object, Cause: "now leads to " + pool.Place() + ", which is not the target's address as known here", Fix: "see that its clients reach the target"})
		}
		return nil
	})
}

func (s *switchover) requirePoolsUnmoved(ctx context.Context) error {
	return s.eachPool(ctx, false, func(object string, pool pgbouncer.Pool, moved bool) error {
		if moved {
			return fmt.Errorf("%w: %s now leads to %s", errSwitched, object, pool.Place())
		}
		return nil
	})
}

// eachPool tells judge whether each of the paused pools has been pointed away from the source.
func (s *switchover) eachPool(ctx context.Context, reload bool, judge func(object string, pool pgbouncer.Pool, moved bool) error) error {
	if len(s.progress.Poolers) == 0 {
		return nil
	}
	source, err := pgbouncer.Identify(ctx, s.sourceConn)
	if err != nil {
		return err
	}
	return s.eachPooler(s.progress.Poolers, func(console *pgbouncer.Console, pooler origin.Pooler) error {
		if reload {
			if err := console.Reload(ctx); err != nil {
				return err
			}
		}
		pools, err := console.Pools(ctx)
		for _, pool := range pools {
			if was, paused := pooler.Pools[pool.Name]; paused {
				err = errors.Join(err, judge(fmt.Sprintf("pool %s of %s", pool.Name, console), pool, pool.Place() != was && !pool.LeadsTo(source)))
			}
		}
		return err
	})
}

func (s *switchover) resumePools(ctx context.Context) error {
	defer s.notePause()
	return s.releasePools(ctx, s.progress.Poolers)
}

// releasePools resumes them even if the caller has given up. Once the target has taken over, it reloads any that may not have been.
func (s *switchover) releasePools(ctx context.Context, poolers []origin.Pooler) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	return s.eachPooler(poolers, func(console *pgbouncer.Console, pooler origin.Pooler) error {
		var err error
		if s.tookOver() && !s.hold.reloaded {
			err = console.Reload(ctx)
		}
		if err = errors.Join(err, console.Resume(ctx, poolNames(pooler))); err != nil {
			return &problem.Problem{
				Object: console.String(), Cause: "may still be paused", Err: err,
				Fix: "run this command again with --pgbouncer and its password; or, on its console: RESUME " + strings.Join(poolNames(pooler), "; RESUME ") + ";",
			}
		}
		return nil
	})
}
