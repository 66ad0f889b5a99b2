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
		a := action{shape: &next, remaps: was != nil}
		if target != nil {
			if was == nil {
				was = &shape{}
			}
			a.add(s.labelStatements(was, is, target)...)
			if reusesLabel(was, is) && !s.asksUser(a) {
				actions = append(actions, s.repairEnumUsers()...)
			}
		}
		actions = append(actions, a)
	}
	return actions
}

// reusesLabel reports whether some text has come to mean another value. A streamed row does not say which it meant.
func reusesLabel(was, is *shape) bool {
	return slices.ContainsFunc(is.Labels, func(now label) bool {
		return slices.ContainsFunc(was.Labels, func(old label) bool { return old.Text == now.Text && old.OID != now.OID })
	})
}

// repairEnumUsers takes in every table that could hold an enum, in the survey or not.
func (s *survey) repairEnumUsers() (actions []action) {
	for _, was := range s.allStored.sorted(table) {
		next := *was
		is := s.present[was.key()]
		if !was.Dropped && (was.hasUserType() || (is != nil && is.hasUserType())) {
			actions = append(actions, action{shape: &next, repair: "an enum value took the name of another"})
		}
	}
	return actions
}

func (s *survey) labelStatements(was, is, target *shape) []statement {
	has := map[string]bool{}
	for _, l := range target.Labels {
		has[l.Text] = true
	}
	statements := s.renameLabels(was, is, has)
	for i, l := range is.Labels {
		sql := "ALTER TYPE " + is.Name.Quoted() + " ADD VALUE " + pg.Literal(l.Text)
		next := slices.IndexFunc(is.Labels[i:], func(later label) bool { return has[later.Text] })
		switch {
		case has[l.Text] || slices.ContainsFunc(was.Labels, func(old label) bool { return old.OID == l.OID }):
			continue // The target has it, or never had.
		case next >= 0:
			sql += " BEFORE " + pg.Literal(is.Labels[i+next].Text)
		}
		has[l.Text], statements = true, append(statements, statement{sql: sql})
	}
	return statements
}

// renameLabels goes by way of a passing name when the new one is still held, and keeps has up to date.
func (s *survey) renameLabels(was, is *shape, has map[string]bool) []statement {
	var vacate, fill []statement
	rename := func(from, to string) statement {
		has[from], has[to] = false, true
		return statement{sql: "ALTER TYPE " + is.Name.Quoted() + " RENAME VALUE " + pg.Literal(from) + " TO " + pg.Literal(to)}
	}
	passing := map[uint32]string{}
	for _, now := range is.Labels {
		i := slices.IndexFunc(was.Labels, func(old label) bool { return old.OID == now.OID })
		switch {
		case i < 0 || was.Labels[i].Text == now.Text || !has[was.Labels[i].Text]:
		case !has[now.Text]:
			vacate = append(vacate, rename(was.Labels[i].Text, now.Text))
		case s.AlterTarget && slices.ContainsFunc(was.Labels, func(old label) bool { return old.Text == now.Text }):
			passing[now.OID] = passingName(now.OID)
			vacate = append(vacate, rename(was.Labels[i].Text, passing[now.OID]))
		}
	}
	for _, now := range is.Labels {
		if from := passing[now.OID]; from != "" {
			fill = append(fill, rename(from, now.Text))
		}
	}
	return append(vacate, fill...)
}
