package cutover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/cutover/pgbouncer"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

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
			s.warnOfPool(console, pool)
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

func nameOf(console *pgbouncer.Console, pool pgbouncer.Pool) string {
	return fmt.Sprintf("pool %s of %s", pool.Name, console)
}

func (s *switchover) warnOfPool(console *pgbouncer.Console, pool pgbouncer.Pool) {
	if pool.BySession {
		s.warn(&problem.Problem{
			Object: nameOf(console, pool), Cause: "is in session mode, so it pauses only once each of its clients has disconnected",
			Fix: "if they keep their connections, set pool_mode = transaction, or leave out --pgbouncer",
		})
	}
	if pool.Paused {
		s.warn(&problem.Problem{Object: nameOf(console, pool), Cause: "is paused already, and will be resumed with the others", Fix: "if it is to stay so, pause it again afterwards"})
	}
}

// forgetGonePoolers drops the stored consoles that were not given again and do not answer. A pause does not outlive its process.
func (s *switchover) forgetGonePoolers(ctx context.Context) {
	if s.progress == nil {
		return
	}
	s.progress.Poolers = slices.DeleteFunc(s.progress.Poolers, func(pooler origin.Pooler) bool {
		console, err := pgbouncer.New(pooler.Console)
		if err != nil || s.given(pooler) != nil {
			return false
		}
		defer console.Close()
		gone := console.IsGone(ctx)
		if gone {
			s.warn(&problem.Problem{
				Object: console.String(), Cause: "does not answer, and is taken to be gone",
				Fix: "if it is running after all, see where its pools lead, and then " + resumeByHand(pooler),
			})
		}
		return gone
	})
}

func resumeByHand(pooler origin.Pooler) string {
	return "run on its console: RESUME " + strings.Join(poolNames(pooler), "; RESUME ") + ";"
}

// given returns the pooler's console if this call names it, or nil.
func (s *switchover) given(pooler origin.Pooler) *pgbouncer.Console {
	for _, console := range s.options.Consoles {
		if isConsoleOf(pooler, console) {
			return console
		}
	}
	return nil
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
			if console := s.given(pooler); console != nil {
				errs[i] = work(console, pooler)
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
