package follow

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// followEnums adds and renames values. They commit before anything uses them, as PostgreSQL requires.
func (s *survey) followEnums() (actions []action) {
	for _, is := range s.present.sorted(enum) {
		was, target := s.stored[is.key()], s.targetEnums[is.Name]
		if was != nil && slices.Equal(was.Labels, is.Labels) {
			continue
		}
		next := *is
		next.Changed = s.at
		a := action{shape: &next}
		if target != nil {
			if was == nil {
				was = &shape{}
			}
			a.add(labelStatements(was, is, target)...)
		}
		actions = append(actions, a)
	}
	return actions
}

func labelStatements(was, is, target *shape) (statements []statement) {
	has := map[string]bool{}
	for _, l := range target.Labels {
		has[l.Text] = true
	}
	alter := "ALTER TYPE " + is.Name.Quoted()
	for i, l := range is.Labels {
		earlier := slices.IndexFunc(was.Labels, func(old label) bool { return old.OID == l.OID })
		var sql string
		switch {
		case has[l.Text]:
			continue
		case earlier >= 0 && !has[was.Labels[earlier].Text]:
			continue // The target never had it.
		case earlier >= 0:
			sql = " RENAME VALUE " + pg.Literal(was.Labels[earlier].Text) + " TO " + pg.Literal(l.Text)
			has[was.Labels[earlier].Text] = false
		case i > 0 && has[is.Labels[i-1].Text]:
			sql = " ADD VALUE " + pg.Literal(l.Text) + " AFTER " + pg.Literal(is.Labels[i-1].Text)
		case i == 0 && len(target.Labels) > 0:
			sql = " ADD VALUE " + pg.Literal(l.Text) + " BEFORE " + pg.Literal(target.Labels[0].Text)
		default:
			sql = " ADD VALUE " + pg.Literal(l.Text)
		}
		has[l.Text], statements = true, append(statements, statement{sql: alter + sql})
	}
	return statements
}

// followSequences follows changed options, unless the target's were already the user's own.
func (s *survey) followSequences() (actions []action) {
	for _, was := range s.stored.sorted(sequence) {
		is, target := s.present[was.key()], s.TargetSequences[was.Name]
		if is == nil || is.Options == was.Options {
			continue
		}
		a := action{shape: is, restart: true}
		if target != nil && target.OptionsSQL() == was.Options {
			a.add(statement{sql: "ALTER SEQUENCE " + is.Name.Quoted() + " " + is.Options})
		}
		actions = append(actions, a)
	}
	return actions
}
