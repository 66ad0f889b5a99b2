package follow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/converge"
)

// statement is one change to the target's schema.
type statement struct {
	sql string
	// fallbacks are tried in turn if it fails.
	fallbacks []string
	// inherited is set when the statement on a parent table brings it about.
	inherited bool
	// An optional statement's failure is only logged, and a user who keeps the schema is not asked for it.
	optional bool
	// stage orders statements across actions: lower first.
	stage int
	// drops names the table that it drops, if it does.
	drops string
}

// action is what to do about one object.
type action struct {
	// shape is the object as it is to be stored, or forgotten.
	shape      *shape
	forget     bool
	statements []statement
	// repair is the reason why the table is to be compared and repaired, or "".
	repair string
	// warning is logged when it is performed.
	warning string
	// obstacles are taken down first, and interim are the passing objects that its statements make.
	obstacles []converge.Obstacle
	interim   []schema.Key
	// schemaRenames are those that its statements make. They take along all that is in those schemas.
	schemaRenames map[string]string
	// unregister ends its replication.
	unregister bool
	// remaps says that the workers must see the object anew, even if no statement runs.
	remaps bool
	// vacates leaves the table's rows on the target to the next table of its name.
	vacates bool
	// tightens says that it is what an earlier action left until the stream had passed.
	tightens bool
	// independent says that it concerns nothing outside the table's family.
	independent bool
}

func (a *action) clear(change converge.Change, relation pg.Name, column string) {
	a.obstacles = append(a.obstacles, converge.Obstacle{Change: change, Relation: relation, Column: column})
}

// dropTable adds the dropping of a target table, after all that came from the source and stands on it.
func (a *action) dropTable(name pg.Name, st statement) {
	st.sql, st.drops = "DROP TABLE IF EXISTS "+name.Quoted(), name.Quoted()
	a.clear(converge.Drop, name, "")
	a.add(st)
}

func (a *action) add(statements ...statement) {
	a.statements = append(a.statements, statements...)
}

// asksUser reports whether the action has to wait for a user who keeps the schema.
func (s *survey) asksUser(a action) bool {
	return !s.AlterTarget && slices.ContainsFunc(a.statements, func(st statement) bool { return !st.optional })
}

func ordered(actions []action) (statements []statement) {
	for _, a := range actions {
		statements = append(statements, a.statements...)
	}
	statements = slices.DeleteFunc(statements, func(st statement) bool { return st.inherited })
	slices.SortStableFunc(statements, func(a, b statement) int { return a.stage - b.stage })
	return dropTogether(statements)
}

// dropTogether lets a table that another dropped one stands on go with it, since CASCADE would take more.
func dropTogether(statements []statement) []statement {
	var names []string
	for _, st := range statements {
		if st.drops != "" {
			names = append(names, st.drops)
		}
	}
	for i, st := range statements {
		if st.drops != "" && len(names) > 1 {
			statements[i].fallbacks = append([]string{"DROP TABLE IF EXISTS " + strings.Join(names, ", ")}, st.fallbacks...)
		}
	}
	return statements
}

// disturbs reports whether an action has to be made between two batches. Any other only stores a shape.
func (s *survey) disturbs(a action) bool {
	return a.remaps || a.unregister || a.repair != "" || s.asksUser(a) || (s.AlterTarget && len(a.statements) > 0)
}

// actionsPerEdit keeps an edit within the target's lock table, and short.
const actionsPerEdit = 100

// divide splits actions into groups that can be performed one after another. A family stays together.
func (s *survey) divide(actions []action) (groups [][]action) {
	if slices.ContainsFunc(actions, func(a action) bool { return !a.independent }) {
		return [][]action{actions}
	}
	root := func(a action) uint32 { return s.stored.root(a.shape.OID) }
	slices.SortStableFunc(actions, func(a, b action) int { return cmp.Compare(root(a), root(b)) })
	start := 0
	for end := 1; end <= len(actions); end++ {
		if end == len(actions) || ((s.oneByOne || end-start >= actionsPerEdit) && root(actions[end]) != root(actions[end-1])) {
			groups, start = append(groups, actions[start:end]), end
		}
	}
	return groups
}
