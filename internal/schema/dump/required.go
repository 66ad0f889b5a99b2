package dump

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/schema"
)

// tableKinds are the entries that make tables, their keys and their sequences.
var tableKinds = setOf([]string{"TABLE", "TABLE ATTACH", "SEQUENCE", "SEQUENCE OWNED BY", "CONSTRAINT"})

// guardKinds are parts of a table that rows can do without. One fails the run only if all that it needs does.
var guardKinds = setOf([]string{"INDEX", "INDEX ATTACH", "FK CONSTRAINT", "CHECK CONSTRAINT", "DEFAULT"})

// findRequired finds what tables need. The failure of anything else is left as drift, and does not stop the rows.
func (p *planner) findRequired() {
	p.required = map[*schema.Entry]bool{}
	for _, e := range slices.Backward(p.entries) {
		askedFor := p.limited[e] && e.Relation == nil && !isRemark(e.Kind)
		makesTable := tableKinds[e.Kind] && (e.Relation == nil || e.Relation.Kind != schema.KindForeignTable)
		if !makesTable && !askedFor && !p.required[e] {
			continue
		}
		p.required[e] = true
		for _, needed := range e.Needs {
			p.required[needed] = true
		}
	}
	for _, e := range p.entries {
		if guardKinds[e.Kind] && !slices.ContainsFunc(e.Needs, func(needed *schema.Entry) bool { return !p.required[needed] }) {
			p.required[e] = true
		}
	}
}
