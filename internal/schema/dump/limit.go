package dump

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// Relation is the address of a table or a sequence.
func Relation(oid uint32) Address { return Address{Class: pgClass, OID: oid} }

// partKinds are the entries that belong to a relation, rather than merely use it.
var partKinds = []string{
	"DEFAULT", "SEQUENCE OWNED BY", "TABLE ATTACH", "ACL", "COMMENT", "SECURITY LABEL", "ROW SECURITY", "POLICY", "STATISTICS",
	"CONSTRAINT", "CHECK CONSTRAINT", "FK CONSTRAINT", "INDEX", "INDEX ATTACH", "TRIGGER",
}

// unwantedViews names the views that a limited plan has no use for. pg_dump would wait for each, without
// a time limit and with every table locked, and so could deadlock with a deployment that replaces one.
func unwantedViews(ctx context.Context, source pg.Querier, options Options) ([]pg.Name, error) {
	if options.Only == nil {
		return nil, nil
	}
	return pg.Collect(ctx, source, pgx.RowToStructByPos[pg.Name], `SELECT n.nspname, c.relname
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('v', 'm') AND `+catalog.UserRelationSQL)
}

// limitTo narrows the plan to some objects, their parts, and the schemas, types, functions and
// extensions that those need. Whatever else the target lacks is drift, and the user's to decide on.
func (p *planner) limitTo(only []Address, entries []entry) {
	p.limited = map[int]bool{}
	for _, e := range entries {
		if slices.Contains(only, Address{e.class, e.oid}) {
			p.limited[e.id] = true
		}
	}
	for grew := true; grew; {
		grew = false
		for _, e := range entries {
			if !p.limited[e.id] && slices.Contains(partKinds, e.kind) && slices.ContainsFunc(e.dependsOn, func(id int) bool { return p.limited[id] }) {
				p.limited[e.id], grew = true, true
			}
		}
	}
	var need func(e *entry)
	need = func(e *entry) {
		for _, id := range e.dependsOn {
			other := p.entries[id]
			if _, within := p.limited[id]; within || other == nil || other.afterRows || other.kind == "TABLE" || other.title == publicSchema {
				continue
			}
			p.limited[id] = false
			need(other)
		}
	}
	for i := range entries {
		if p.limited[entries[i].id] {
			need(&entries[i])
		}
	}
}

// defaultOfExisting reports whether an entry would give a table that is already streaming a default.
// Rows still to come from before the column was added would take it.
func (p *planner) defaultOfExisting(e *entry) bool {
	return e.kind == "DEFAULT" && slices.ContainsFunc(p.relations(e), func(r *entry) bool { return r.kind == "TABLE" && p.existing[r.oid] })
}
