package dump

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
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
	// Sent says which rows and columns of tables arrive. What their rows would break is left out.
	Sent []*catalog.SentTable
}

// PlanAdditions returns the steps that create the wanted objects, their parts, and the schemas, types, functions
// and extensions that those need. Whatever else the target lacks is drift. What has been dropped gets no step.
//
// It locks only the wanted tables and their neighbours, and makes a bounded effort: if it meets a lock, keeps giving way,
// or keeps finding them renamed, [pg.Yielded] holds for the error. conn must not be in a transaction.
func PlanAdditions(ctx context.Context, source *pg.Endpoint, conn *pgx.Conn, options Options, additions Additions) ([]origin.Step, error) {
	if len(additions.Wanted) == 0 {
		return nil, nil
	}
	r := NewPlanReader(source, options)
	defer r.Close()
	a := &addition{Additions: additions, reader: r, wanted: setOf(additions.Wanted)}
	pass, err := r.refresh(ctx, conn, a.relationsToDump)
	if err != nil {
		return nil, err
	}
	all := r.assemble()
	for _, unit := range all.units() {
		if pass.wanted(unit) && !all.hasCurrent(unit) {
			return nil, pass.reason(unit)
		}
	}
	all.remove(func(e *schema.Entry) bool {
		return partKinds[e.Kind] && slices.ContainsFunc(all.tablesOf(e), func(oid uint32) bool { return !a.available(all.relations[oid]) })
	})
	scope := &Scope{}
	if err := scope.findBroken(ctx, conn, a.Sent); err != nil {
		return nil, err
	}
	scope.Omitted = scope.broken
	p := newPlanner(all, scope, options)
	p.replicatedAs = a.Replicated
	for oid, r := range all.relations {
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
	reader *Reader
	wanted map[Address]bool
}

// neighbourSQL finds the tables whose dumps have a statement about others: a foreign key to
// one of $1, the ownership of a sequence among $1, or an attachment to one of $2.
const neighbourSQL = `
	SELECT k.conrelid FROM pg_depend d JOIN pg_constraint k ON k.oid = d.objid AND k.contype = 'f' AND k.conparentid = 0
	WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = ANY ($1) AND d.classid = 'pg_constraint'::regclass
	UNION ALL
	SELECT refobjid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = ANY ($1) AND refclassid = classid AND refobjsubid > 0
	UNION ALL
	SELECT inhrelid FROM pg_inherits WHERE inhparent = ANY ($2)`

// relationsToDump picks the wanted relations, their neighbours, and the sequences that those own or the wanted need.
func (a *addition) relationsToDump(ctx context.Context, tx pgx.Tx) (func(uint32) bool, error) {
	var (
		s                  = a.reader.survey
		picked             = map[uint32]bool{}
		wanted, newParents []uint32
	)
	for _, address := range a.Wanted {
		r := s.relationAt(address)
		if r == nil {
			continue
		}
		picked[r.oid], wanted = true, append(wanted, r.oid)
		if r.kind == "p" && !a.OnTarget(r.name) {
			newParents = append(newParents, r.oid)
		}
	}
	for address := range reach(a.Wanted, a.partsAndNeeds) {
		r := s.relationAt(address)
		if r != nil && r.isSequence() && !a.OnTarget(r.name) {
			picked[r.oid] = true
		}
	}
	neighbours, err := pg.Collect(ctx, tx, pgx.RowTo[uint32], neighbourSQL, wanted, newParents)
	for _, oid := range neighbours {
		r := s.relations[oid]
		if a.available(r) && a.OnTarget(r.name) {
			picked[oid] = true
		}
	}
	return func(unit uint32) bool {
		r := s.relations[unit]
		return r != nil && (picked[unit] || picked[r.owner])
	}, err
}

// partsAndNeeds leads from an object to what is made with it and what it needs, and stops at any other table or view.
func (a *addition) partsAndNeeds(address Address) []Address {
	s := a.reader.survey
	r := s.relationAt(address)
	if r != nil && !r.isSequence() && !a.wanted[address] {
		return nil
	}
	parts := slices.DeleteFunc(slices.Clone(s.neededBy[address]), func(other Address) bool { return s.home[other] != address })
	return append(parts, s.needs[address]...)
}

// available reports whether the target has a table with its rows, or is about to.
func (a *addition) available(r *relation) bool {
	if r == nil {
		return false
	}
	if a.wanted[Relation(r.oid)] || a.Replicated[r.oid] != 0 || a.Selected(r.oid) || !r.users {
		return true
	}
	// A partitioned table's rows come with its partitions.
	return r.kind == "p" && a.OnTarget(r.name)
}

// partKinds are the entries that belong to a relation, rather than merely use it.
var partKinds = setOf([]string{
	"DEFAULT", "SEQUENCE OWNED BY", "TABLE ATTACH", "ACL", "COMMENT", "SECURITY LABEL", "ROW SECURITY", "POLICY", "STATISTICS",
	"CONSTRAINT", "CHECK CONSTRAINT", "FK CONSTRAINT", "INDEX", "INDEX ATTACH", "TRIGGER",
})

// limitTo narrows the plan to some objects, their parts, and what those need.
func (p *planner) limitTo(wanted map[Address]bool) {
	p.limited = map[*schema.Entry]bool{}
	for _, e := range p.entries {
		r := p.relationAt(e.Address)
		ofNewTable := r != nil && wanted[Relation(r.owner)] && !p.existing[r.owner]
		isPart := partKinds[e.Kind] && slices.ContainsFunc(e.Needs, func(needed *schema.Entry) bool { return p.limited[needed] })
		if wanted[e.Address] || ofNewTable || isPart {
			p.limited[e] = true
		}
	}
	var need func(e *schema.Entry)
	need = func(e *schema.Entry) {
		for _, other := range e.Needs {
			_, within := p.limited[other]
			if within || other.AfterRows || other.Kind == "TABLE" || isPublicSchema(other) {
				continue
			}
			p.limited[other] = false
			need(other)
		}
	}
	for _, e := range p.entries {
		if p.limited[e] {
			need(e)
		}
	}
}

// addLimited adds an entry to a limited plan, if it belongs there.
func (p *planner) addLimited(e *schema.Entry) {
	isPart, within := p.limited[e]
	// Rows still to come from before a column was added would take its default.
	defaultOfExisting := e.Kind == "DEFAULT" && slices.ContainsFunc(p.tablesOf(e), func(oid uint32) bool { return p.existing[oid] })
	if !within || defaultOfExisting {
		return
	}
	step := p.stepOf(e)
	step.Prerequisite = !isPart
	switch e.Kind {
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
	p.setOwnerApart(e)
}

// setOwnerApart gives the owner of the last step's object a step of its own.
// No check has seen that role. If the target lacks it, that is drift, and the rows still come.
func (p *planner) setOwnerApart(e *schema.Entry) {
	last := &p.Steps[len(p.Steps)-1]
	sql, gives := strings.CutSuffix(last.SQL, "\n"+e.OwnerSQL())
	if !gives || last.Optional || e.OwnerSQL() == "" {
		return
	}
	isOwner := func(record schema.Record) bool { return record.Key.Facet == schema.KindOwner }
	giving := *last
	giving.Title, giving.SQL, giving.Optional, giving.Makes = "owner of "+last.Title, e.OwnerSQL(), true, nil
	last.SQL, last.Makes = sql, slices.DeleteFunc(last.Makes, isOwner)
	p.Steps = append(p.Steps, giving)
}
