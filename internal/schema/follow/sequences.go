package follow

import (
	"fmt"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// followSequences follows changed options, unless the target's were already the user's own.
func (s *survey) followSequences() (actions []action) {
	for _, was := range s.stored.sorted(sequence) {
		is, target := s.present[was.key()], s.TargetSequences[was.Name]
		if is == nil || is.Options == was.Options {
			continue
		}
		next := *is
		a := action{shape: &next, remaps: true}
		if target != nil && target.OptionsSQL() == was.Options {
			a.add(s.alterSequence(is))
		}
		actions = append(actions, a)
	}
	return actions
}

// alterSequence also moves a sequence forward to its new first value, if that has passed it.
func (s *survey) alterSequence(is *shape) statement {
	st := statement{sql: "ALTER SEQUENCE " + is.Name.Quoted() + " " + is.Options}
	for _, definition := range s.SourceSequences {
		if definition.OID != is.OID {
			continue
		}
		first, before := definition.Min, "<"
		if definition.Increment < 0 {
			first, before = definition.Max, ">"
		}
		body := fmt.Sprintf("BEGIN IF (SELECT last_value FROM %s) %s %d THEN %s RESTART %[3]d; ELSE %[4]s; END IF; END", is.Name.Quoted(), before, first, st.sql)
		st.fallbacks = []string{"DO " + pg.Literal(body)}
	}
	return st
}
