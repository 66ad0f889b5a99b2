package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgratchet/pgratchet/internal/problem"
)

// follow does all that can be done now, and reports what is left. It returns why anything was postponed.
func (l *look) follow(ctx context.Context) error {
	for {
		l.position = l.registry.Position()
		l.asked, l.waiting = nil, map[key]bool{}
		worked, err := l.step(ctx)
		if err != nil {
			return err
		}
		if !worked {
			break
		}
		if err := l.refresh(ctx, l.follower.view.Load().shapes); err != nil {
			return err
		}
	}
	if err := l.finish(ctx); err != nil {
		return err
	}
	if len(l.postponed) == 0 {
		return nil
	}
	oldest := slices.Min(slices.Collect(maps.Keys(l.postponed)))
	return l.postponed[oldest]
}

// pass does one kind of work, and reports whether there was any.
type pass func(context.Context) (worked bool, err error)

// step runs the first pass that has work. Each relies on those before it having been done.
func (l *look) step(ctx context.Context) (bool, error) {
	if reason := l.tampering(l.follower.reported.Schema); reason != "" {
		return false, Tampered(reason)
	}
	worked, err := firstOf(ctx, l.withdrawMispublished, l.performing(l.unregisterWithdrawn), l.renameSchemas,
		l.vacateNames, l.performing(l.followNames), l.displaceKept)
	if worked && err == nil && l.publishesNewRoot() {
		// That was chosen by the target's names, which have just changed.
		return false, errOvertaken
	}
	if worked || err != nil {
		return worked, err
	}
	if len(l.waiting) > 0 {
		// Until the user has made the names agree, nothing else in the survey can be matched up.
		for _, known := range slices.Concat(l.stored.sorted(""), l.present.sorted("")) {
			l.waiting[known.key()] = true
		}
		return false, nil
	}
	return firstOf(ctx,
		l.performing(l.followEnums), l.provide, l.reshapeSequences, l.performing(l.followPersistence), l.performing(l.followTables),
		l.attachToRoots, l.cureMisfits, l.adopt, l.replan, l.performing(func() []action { return l.tighten(l.registry.Unready()) }))
}

func firstOf(ctx context.Context, passes ...pass) (bool, error) {
	for _, next := range passes {
		worked, err := next(ctx)
		if worked || err != nil {
			return worked, err
		}
	}
	return false, nil
}

func (l *look) performing(plan func() []action) pass {
	return func(ctx context.Context) (bool, error) { return l.offer(ctx, plan()) }
}

// offer performs the actions that can be, and asks the user for the others.
func (l *look) offer(ctx context.Context, actions []action) (worked bool, err error) {
	var possible, blocked []action
	for _, a := range actions {
		switch {
		case l.isRefused(a):
			l.waiting[a.shape.key()] = true
		case l.asksUser(a):
			blocked = append(blocked, a)
			l.waiting[a.shape.key()] = true
		default:
			possible = append(possible, a)
		}
	}
	for _, st := range ordered(blocked) {
		if !st.optional {
			l.asked = append(l.asked, st.sql+";")
		}
	}
	for _, group := range l.divide(possible) {
		if err := l.perform(ctx, group); err != nil {
			return true, l.holdBack(ctx, group, l.retryIfRedefined(ctx, group, err))
		}
		for _, a := range group {
			delete(l.follower.setbacks, a.shape.key())
		}
	}
	return len(possible) > 0, nil
}

// retryIfRedefined marks a failure as errOvertaken if the objects of its actions have changed again.
func (l *look) retryIfRedefined(ctx context.Context, actions []action, failure error) error {
	if problem.Transient(failure) {
		return failure
	}
	if problem.Code(failure) == pgerrcode.ForeignKeyViolation && len(l.registry.Unready()) > 0 {
		// A foreign key holds only between tables that are ready.
		return fmt.Errorf("%w: %w", errOvertaken, failure)
	}
	var oids []uint32
	for _, a := range actions {
		if a.shape.Kind != table {
			return l.follower.retryIfChanged(ctx, l.version, failure)
		}
		oids = append(oids, a.shape.OID)
	}
	changed, err := l.redefined(ctx, oids)
	switch {
	case err != nil:
		return problem.Retry(errors.Join(failure, err))
	case len(changed) > 0:
		return fmt.Errorf("%w: %w", errOvertaken, failure)
	}
	return failure
}

// holdBack has only the objects wait whose change the target refuses, so that the other tables go on. Any other failure is returned.
func (l *look) holdBack(ctx context.Context, group []action, failure error) error {
	if mayPass(failure) || problem.Transient(failure) || !l.AlterTarget {
		return failure
	}
	l.oneByOne = true
	if len(l.divide(group)) > 1 {
		return nil
	}
	first := false
	for _, a := range group {
		first = first || l.follower.setbacks[a.shape.key()] == 0
		l.follower.setbacks[a.shape.key()]++
		l.refusedByTarget[a.shape.key()] = true
		l.postponed[a.shape.OID] = fmt.Errorf("%w: %w", errRefused, failure)
	}
	if first {
		// Something that the source has dropped may be in the way.
		return l.follower.converger.Prepare(ctx, true)
	}
	if l.follower.setbacks[group[0].shape.key()] == 2 {
		l.Observer.Log.Warn("a change cannot be followed, and its table waits", "error", failure)
	}
	return nil
}

// isRefused reports whether the target has refused, in this look, a change to the action's object.
func (l *look) isRefused(a action) bool { return l.refusedByTarget[a.shape.key()] }
