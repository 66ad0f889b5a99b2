package dump

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// Additions says what to add to a target that has the rest of the schema.
type Additions struct {
	// Wanted are tables, sequences, types and extensions. Of a table that the target has,
	// only the indexes, constraints, triggers and the like are wanted.
	Wanted []Address
	// Replicated maps a source table to the replicated table whose copy brings its rows: itself, or its root.
	Replicated map[uint32]uint32
	// OnTarget says whether the target has a table or a sequence of that name.
	OnTarget func(pg.Name) bool
	// Selected says whether another source table is replicated or carried.
	// A foreign key to or from one that is not is left out.
	Selected func(oid uint32) bool
}

// PlanAdditions returns the steps that create the wanted objects, their parts, and the schemas, types, functions
// and extensions that those need. Whatever else the target lacks is drift. What has been dropped gets no step.
//
// It locks only the wanted tables and their neighbours, and makes one attempt: if it meets a lock, gives way,
// or finds an object renamed, [pg.Yielded] holds for the error. conn must not be in a transaction.
func PlanAdditions(ctx context.Context, source *pg.Endpoint, conn *pgx.Conn, options Options, additions Additions) ([]origin.Step, error) {
	if len(additions.Wanted) == 0 {
		return nil, nil
	}
	d, err := newDumper(ctx, source, conn, options)
	if err != nil {
		return nil, err
	}
	defer d.close()
	a := &addition{Additions: additions, wanted: setOf(additions.Wanted)}
	s, err := a.dump(ctx, d)
	if err != nil {
		return nil, err
	}
	s.remove(func(e *entry) bool {
		return partKinds[e.kind] && slices.ContainsFunc(e.tables, func(oid uint32) bool { return !a.available(s.relations[oid]) })
	})
	p := newPlanner(s)
	p.replicatedAs = a.Replicated
	for oid, r := range s.relations {
		p.existing[oid] = a.OnTarget(r.name)
	}
	p.limitTo(a.wanted)
	plan, err := p.plan(ctx, conn)
	if err != nil {
		return nil, err
	}
	return plan.Steps, nil
}

// addition is one call of PlanAdditions.
type addition struct {
	Additions
	wanted map[Address]bool
}

func (a *addition) dump(ctx context.Context, d *dumper) (*merged, error) {
	g, err := readGraph(ctx, d.conn, a.Wanted)
	if err != nil {
		return nil, err
	}
	relations, err := a.relationsToDump(ctx, d.conn, g)
	if err != nil {
		return nil, err
	}
	var dumps [][]entry
	for _, piece := range d.pieces(relations) {
		entries, err := d.relations(ctx, piece)
		if err != nil {
			return nil, err
		}
		dumps = append(dumps, entries)
	}
	// Read again, since a table may have been given a column of a new type just before it was dumped.
	if g, err = readGraph(ctx, d.conn, a.Wanted); err != nil {
		return nil, err
	}
	if a.needsNonRelations(g) {
		entries, err := d.nonRelations(ctx)
		if err != nil {
			return nil, err
		}
		dumps = slices.Insert(dumps, 0, entries)
	}
	s, err := merge(ctx, d.conn, dumps)
	if err != nil {
		return nil, err
	}
	if d.renamed(slices.Collect(maps.Values(s.relations))) {
		return nil, problem.Retry(pg.ErrSchemaChanged)
	}
	return s, nil
}

// neighbourSQL holds for the tables whose dumps have a statement about others: a foreign key to
// one of $1, the ownership of a sequence among $1, or an attachment to one of $2.
const neighbourSQL = `c.oid IN (
	SELECT k.conrelid FROM pg_depend d JOIN pg_constraint k ON k.oid = d.objid AND k.contype = 'f' AND k.conparentid = 0
	WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = ANY ($1) AND d.classid = 'pg_constraint'::regclass
	UNION ALL
	SELECT refobjid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = ANY ($1) AND refclassid = classid AND refobjsubid > 0
	UNION ALL
	SELECT inhrelid FROM pg_inherits WHERE inhparent = ANY ($2))`

// relationsToDump returns the wanted relations, the sequences that they need, and their neighbours.
func (a *addition) relationsToDump(ctx context.Context, source pg.Querier, g *graph) ([]*relation, error) {
	var (
		relations          []*relation
		wanted, newParents []uint32
	)
	for _, oid := range slices.Sorted(maps.Keys(g.relations)) {
		r := g.relations[oid]
		switch {
		case a.wanted[Relation(oid)]:
			relations, wanted = append(relations, r), append(wanted, oid)
			if r.kind == "p" && !a.OnTarget(r.name) {
				newParents = append(newParents, oid)
			}
		case r.isSequence() && r.users && !a.OnTarget(r.name):
			relations = append(relations, r)
		}
	}
	neighbours, err := readRelations(ctx, source, neighbourSQL, wanted, newParents)
	for _, r := range neighbours {
		if !a.wanted[Relation(r.oid)] && a.available(r) && a.OnTarget(r.name) {
			relations = append(relations, r)
		}
	}
	return relations, err
}

// available reports whether the target has a table with its rows, or is about to.
func (a *addition) available(r *relation) bool {
	if r == nil {
		return false
	}
	if a.wanted[Relation(r.oid)] || a.Replicated[r.oid] != 0 || a.Selected(r.oid) || r.extension != 0 {
		return true
	}
	// A partitioned table's rows come with its partitions.
	return r.kind == "p" && a.OnTarget(r.name)
}

// relationCatalogs hold relations and their parts: pg_class, pg_attrdef, pg_constraint, pg_rewrite, pg_trigger, pg_policy and pg_statistic_ext.
var relationCatalogs = setOf([]uint32{pgClass, 2604, 2606, 2618, 2620, 3256, 3381})

// needsNonRelations reports whether anything is wanted or needed that pg_dump --table does not print.
func (a *addition) needsNonRelations(g *graph) bool {
	nonRelation := func(address Address) bool {
		return !relationCatalogs[g.outermost(address, func(Address) bool { return false }).Class]
	}
	for _, needs := range g.needs {
		if slices.ContainsFunc(needs, nonRelation) {
			return true
		}
	}
	return slices.ContainsFunc(a.Wanted, nonRelation)
}

// partKinds are the entries that belong to a relation, rather than merely use it.
var partKinds = setOf([]string{
	"DEFAULT", "SEQUENCE OWNED BY", "TABLE ATTACH", "ACL", "COMMENT", "SECURITY LABEL", "ROW SECURITY", "POLICY", "STATISTICS",
	"CONSTRAINT", "CHECK CONSTRAINT", "FK CONSTRAINT", "INDEX", "INDEX ATTACH", "TRIGGER",
})

// limitTo narrows the plan to some objects, their parts, and what those need.
func (p *planner) limitTo(wanted map[Address]bool) {
	p.limited = map[int]bool{}
	for _, e := range p.entries {
		r := p.relationAt(e.address())
		ofNewTable := r != nil && wanted[Relation(r.owner)] && !p.existing[r.owner]
		isPart := partKinds[e.kind] && slices.ContainsFunc(e.dependsOn, func(id int) bool { return p.limited[id] })
		if wanted[e.address()] || ofNewTable || isPart {
			p.limited[e.id] = true
		}
	}
	var need func(e *entry)
	need = func(e *entry) {
		for _, id := range e.dependsOn {
			other := p.byID[id]
			_, within := p.limited[id]
			if within || other.afterRows || other.kind == "TABLE" || other.title == publicSchema {
				continue
			}
			p.limited[id] = false
			need(other)
		}
	}
	for _, e := range p.entries {
		if p.limited[e.id] {
			need(e)
		}
	}
}

// addLimited adds an entry to a limited plan, if it belongs there.
func (p *planner) addLimited(e *entry) {
	isPart, within := p.limited[e.id]
	// Rows still to come from before a column was added would take its default.
	defaultOfExisting := e.kind == "DEFAULT" && slices.ContainsFunc(e.tables, func(oid uint32) bool { return p.existing[oid] })
	if !within || defaultOfExisting {
		return
	}
	step := p.stepOf(e)
	step.Prerequisite = !isPart
	switch e.kind {
	case "TABLE ATTACH":
		// Rows that the stream has yet to move out of a default partition would be in the way of an earlier one.
		step.Stage, step.Attach = origin.StageLinks, true
	case "INDEX ATTACH":
		// Attaching the partition attaches its indexes too.
		step.Stage, step.Table, step.Optional = origin.StageLinks, 0, true
	case "FK CONSTRAINT":
		// The key that it points at may be drift, and then so is it.
		step.Optional = true
	}
	p.addStep(e, step)
}
