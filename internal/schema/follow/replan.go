package follow

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/origin"
)

func (c Config) steps() dump.Steps {
	return dump.Steps{StepStore: c.Store.Steps(), Log: c.Observer.Log}
}

// outdateSteps deals with the indexes and constraints that wait for a copy: their SQL may name what
// the actions change. From now their failure stops nothing, and what is left out shows as drift.
func (s *survey) outdateSteps(ctx context.Context, tx pgx.Tx, actions []action) error {
	changed := slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return a.shape.Kind != table || len(a.statements) == 0 })
	if len(changed) == 0 {
		return nil
	}
	named, err := s.Store.Steps().MakeOptional(ctx, tx, relationsOf(changed))
	outdated := setOf(named)
	for _, a := range changed {
		// What had to wait for the stream was planned for.
		if outdated[a.shape.OID] && !a.tightens && !a.shape.Dropped {
			a.shape.StepsOutdated = true
		}
	}
	return err
}

// replan renews the outdated steps from the source's present schema.
func (l *look) replan(ctx context.Context) (bool, error) {
	var outdated []*shape
	for _, was := range l.stored.sorted(table) {
		if was.StepsOutdated && l.postponed[was.OID] == nil && len(outdated) < l.groupSize {
			next := *was
			next.StepsOutdated = false
			outdated = append(outdated, &next)
		}
	}
	if len(outdated) == 0 {
		return false, nil
	}
	existing := slices.DeleteFunc(slices.Clone(outdated), func(s *shape) bool { return s.Dropped || !l.AlterTarget })
	steps, err := l.plan(ctx, addressesOf(existing))
	if mayPass(err) {
		l.narrowOrPostpone(outdated, err)
		return true, nil
	}
	if err != nil {
		return false, err
	}
	steps = slices.DeleteFunc(steps, func(step origin.Step) bool {
		object := l.objects[step.Table]
		return step.Attach || step.Stage == origin.StageTables || (step.Table != 0 && (object == nil || !object.State.Before(origin.Replaying)))
	})
	for i := range steps {
		steps[i].Optional = true
	}
	err = pgx.BeginFunc(ctx, l.target, func(tx pgx.Tx) error {
		if err := l.Store.Steps().Replace(ctx, tx, oidsOf(existing), steps); err != nil {
			return err
		}
		return saveShapes(ctx, tx, l.Store, outdated, nil)
	})
	if err != nil {
		return false, err
	}
	// Whoever has read the old steps must read them again.
	l.registry.Reshaped()
	l.follower.showShapes(outdated, nil)
	return true, nil
}
