package cutover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/cutover/pgbouncer"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// firstPoolWait is how long clients are held for another's open transaction before they are let go for as long. It grows with each try.
const firstPoolWait = 500 * time.Millisecond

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
		if pool.Misses(target) {
			return &problem.Problem{Object: object, Cause: "now leads to " + pool.Place() + ", which is not the target's database", Fix: "point it back at the source, reload PgBouncer, and cut over again with the right dbname"}
		}
		if !pool.LeadsTo(target) {
			s.warn(&problem.Problem{Object: object, Cause: "now leads to " + pool.Place() + ", which is not the target's address as known here", Fix: "see that its clients reach the target"})
		}
		return nil
	})
}

func (s *switchover) requirePoolsUnmoved(ctx context.Context) error {
	if len(s.progress.Poolers) == 0 {
		return nil
	}
	target, err := pgbouncer.Identify(ctx, s.targetConn)
	if err != nil {
		return err
	}
	return s.eachPool(ctx, false, func(object string, pool pgbouncer.Pool, moved bool) error {
		if moved && !pool.Misses(target) {
			return fmt.Errorf("%w: %s now leads to %s", errSwitched, object, pool.Place())
		}
		return nil
	})
}

// eachPool tells judge whether each of the paused pools has been pointed away from the source.
func (s *switchover) eachPool(ctx context.Context, reload bool, judge func(object string, pool pgbouncer.Pool, moved bool) error) error {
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
		pools, err := console.PoolsWith(ctx, poolNames(pooler))
		for _, pool := range pools {
			if was, paused := pooler.Pools[pool.Name]; paused {
				err = errors.Join(err, judge(nameOf(console, pool), pool, pool.Place() != was && !pool.LeadsTo(source)))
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
				Fix: "run this command again, with its --pgbouncer and password unless it is gone for good; or " + resumeByHand(pooler),
			}
		}
		return nil
	})
}
