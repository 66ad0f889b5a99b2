package follow

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// sequenceValue is a sequence's whole state.
type sequenceValue struct {
	last   int64
	called bool
}

// reshapeSequences is followSequences with the values that it may need.
func (l *look) reshapeSequences(ctx context.Context) (bool, error) {
	values := map[uint32]sequenceValue{}
	for _, source := range l.SourceSequences {
		was := l.stored.relation(source.OID)
		target := l.TargetSequences[source.Name]
		// The SQL for a user who keeps the schema must not change from look to look.
		if !l.AlterTarget || was == nil || was.Options == source.OptionsSQL() || target == nil || !mayRestart(source, target) {
			continue
		}
		var value sequenceValue
		err := l.source.QueryRow(ctx, "SELECT last_value, is_called FROM "+source.Name.Quoted()+" WHERE tableoid = $1", source.OID).Scan(&value.last, &value.called)
		if err != nil {
			return false, l.follower.retryIfChanged(ctx, l.version, fmt.Errorf("read sequence %s: %w", source.Name, err))
		}
		values[source.OID] = value
	}
	return l.offer(ctx, l.followSequences(values))
}

// followSequences follows changed options, unless the target's were already the user's own.
// A sequence that has to start anew does so at its value among those given, or else at its first.
func (s *survey) followSequences(values map[uint32]sequenceValue) (actions []action) {
	for _, was := range s.stored.sorted(sequence) {
		is, target := s.present[was.key()], s.TargetSequences[was.Name]
		if is == nil || is.Options == was.Options {
			continue
		}
		next := *is
		a := action{shape: &next, remaps: true}
		if target != nil && target.OptionsSQL() == was.Options {
			source := s.SourceSequences[slices.IndexFunc(s.SourceSequences, func(found *catalog.Sequence) bool { return found.OID == is.OID })]
			value, known := values[is.OID]
			if !known {
				value.last = firstValue(source)
			}
			a.add(statement{sql: alterSequenceSQL(source, target, value)})
		}
		actions = append(actions, a)
	}
	return actions
}

func turns(source, target *catalog.Sequence) bool {
	return (source.Increment < 0) != (target.Increment < 0)
}

func mayRestart(source, target *catalog.Sequence) bool {
	return turns(source, target) || source.Min > target.Min || source.Max < target.Max
}

func firstValue(of *catalog.Sequence) int64 {
	if of.Increment < 0 {
		return of.Max
	}
	return of.Min
}

// alterSequenceSQL also sets the value if the target's has lost its meaning: the direction has changed, or it is out of the new bounds.
func alterSequenceSQL(source, target *catalog.Sequence, value sequenceValue) string {
	name := source.Name.Quoted()
	alter := "ALTER SEQUENCE " + name + " " + source.OptionsSQL()
	if !mayRestart(source, target) {
		return alter
	}
	restart := fmt.Sprintf("%s RESTART %d; PERFORM setval(%s, '%[2]d', %[4]t);", alter, value.last, pg.Literal(name), value.called)
	if turns(source, target) {
		return "DO " + pg.Literal("BEGIN "+restart+" END")
	}
	return "DO " + pg.Literal(fmt.Sprintf("BEGIN IF (SELECT last_value BETWEEN '%d' AND '%d' FROM %s) THEN %s; ELSE %s END IF; END",
		source.Min, source.Max, name, alter, restart))
}
