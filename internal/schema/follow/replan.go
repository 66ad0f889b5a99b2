package follow

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/origin"
)

func (f *Follower) steps() dump.Steps {
	return dump.Steps{StepStore: f.Store.Steps(), Log: f.Observer.Log}
}

// outdateSteps deals with the indexes and constraints that wait for a copy: their SQL may name what
// the actions change. From now their failure stops nothing, and what is left out shows as drift.
func (s *survey) outdateSteps(ctx context.Context, tx pgx.Tx, actions []action) error {
	if !slices.ContainsFunc(actions, func(a action) bool { return len(a.statements) > 0 || a.unregister }) {
		return nil
	}
	waiting, err := s.steps().MakeOptional(ctx, tx, s.storedTables())
	s.stepsOutdated = s.stepsOutdated || len(waiting) > 0
	return err
}

// replan renews the waiting indexes and constraints from the source's present schema.
func (s *survey) replan(ctx context.Context) error {
	var wanted []dump.Address
	for _, was := range s.stored.sorted(table) {
		if !was.Dropped {
			wanted = append(wanted, dump.Relation(was.OID))
		}
	}
	steps, err := s.planLimited(ctx, wanted)
	if err != nil {
		return err
	}
	steps = slices.DeleteFunc(steps, func(step origin.Step) bool {
		object := s.objects[step.Table]
		return step.Stage == origin.StageTables || (step.Table != 0 && (object == nil || !object.State.Before(origin.Replaying)))
	})
	for i := range steps {
		steps[i].Optional = true
	}
	s.stepsOutdated = false
	return pgx.BeginFunc(ctx, s.target, func(tx pgx.Tx) error { return s.steps().Replace(ctx, tx, s.storedTables(), steps) })
}

func (s *survey) storedTables() (oids []uint32) {
	for _, was := range s.stored.sorted(table) {
		oids = append(oids, was.OID)
	}
	return oids
}
