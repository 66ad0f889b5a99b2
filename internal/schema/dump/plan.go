package dump

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

const publicSchema = "schema public"

// Plan is how to give the target the source's schema.
type Plan struct {
	Steps []origin.Step
	// Omitted names what is not created because it needs a table that is left out.
	Omitted []string
	// Created holds the tables and sequences that the steps create, by their OIDs on the source.
	Created map[uint32]pg.Name
}

// planner decides, entry by entry, whether and when each is run.
type planner struct {
	Plan
	*merged
	// outOfScope holds the objects that are not to be created, and omitted the entries left out so far.
	outOfScope map[Address]bool
	omitted    map[int]bool
	// existing holds the source's relations that the target already has.
	existing map[uint32]bool
	// flattened holds the source's partitions whose rows go into one plain table on the target.
	flattened map[uint32]bool
	// replicatedAs maps a source table to the replicated table that brings its rows.
	replicatedAs map[uint32]uint32
	// followUps holds, for a foreign key or a materialized view, the slow half of its creation.
	followUps map[Address]string
	// limited holds, in a limited plan, each entry that is in it: true for a part, false for a prerequisite.
	limited map[int]bool
}

func newPlanner(s *merged) *planner {
	return &planner{
		Plan: Plan{Created: map[uint32]pg.Name{}}, merged: s,
		omitted: map[int]bool{}, existing: map[uint32]bool{}, flattened: map[uint32]bool{}, replicatedAs: map[uint32]uint32{},
	}
}

// NewPlan dumps the source's schema and arranges the part in scope into steps.
// It gives way to the application as often as it takes, and tells the observer why it waits.
func NewPlan(ctx context.Context, source *pg.Endpoint, conn *pgx.Conn, inv *catalog.Inventory, scope *Scope, options Options, observer *telemetry.Observer) (*Plan, error) {
	d, err := newDumper(ctx, source, conn, options)
	if err != nil {
		return nil, err
	}
	defer d.close()
	whole := &wholeDump{dumper: d, scope: scope, waiter: observer.Waiter()}
	s, err := whole.run(ctx)
	if err != nil {
		return nil, err
	}
	p := newPlanner(s)
	p.outOfScope = scope.Omitted
	p.learn(inv)
	return p.plan(ctx, conn)
}

// learn notes which relations are replicated, and which the target has.
func (p *planner) learn(inv *catalog.Inventory) {
	for _, table := range inv.Tables {
		p.replicatedAs[table.OID] = table.OID
	}
	for oid, table := range inv.SourceTables {
		p.existing[oid] = inv.TargetTables[table.Name] != nil
		for _, ancestor := range table.Ancestors {
			if p.replicatedAs[ancestor] == ancestor {
				root := inv.TargetTables[inv.SourceTables[ancestor].Name]
				p.replicatedAs[oid], p.flattened[oid] = ancestor, root != nil && !root.Partitioned
			}
		}
	}
	for _, sequence := range inv.SourceSequences {
		p.existing[sequence.OID] = inv.TargetSequences[sequence.Name] != nil
	}
}

func (p *planner) plan(ctx context.Context, source pg.Querier) (*Plan, error) {
	if err := p.readFollowUps(ctx, source); err != nil {
		return nil, err
	}
	for _, e := range p.entries {
		switch {
		case p.omits(e):
			p.omit(e)
		case p.shapesExisting(e):
		case p.limited != nil:
			p.addLimited(e)
		default:
			p.addStep(e, p.stepOf(e))
		}
	}
	return &p.Plan, nil
}

func (p *planner) readFollowUps(ctx context.Context, source pg.Querier) error {
	var (
		oids    []uint32
		address Address
		sql     string
	)
	for _, e := range p.entries {
		if e.kind == "FK CONSTRAINT" || e.kind == "MATERIALIZED VIEW" {
			oids = append(oids, e.oid)
		}
	}
	p.followUps = map[Address]string{}
	// Before PostgreSQL 18, a partitioned table cannot take part in a foreign key that is validated later.
	rows, _ := source.Query(ctx, `SELECT k.tableoid, k.oid, format('ALTER TABLE ONLY %s VALIDATE CONSTRAINT %I', k.conrelid::regclass, k.conname)
		FROM pg_constraint k JOIN unnest($1::oid[]) AS oid USING (oid) WHERE k.contype = 'f' AND k.convalidated
			AND NOT EXISTS (SELECT FROM pg_class c WHERE c.oid IN (k.conrelid, k.confrelid) AND c.relkind = 'p')
		UNION ALL
		SELECT c.tableoid, c.oid, format('REFRESH MATERIALIZED VIEW %s', c.oid::regclass)
		FROM pg_class c JOIN unnest($1::oid[]) AS oid USING (oid) WHERE relkind = 'm' AND relispopulated`, oids)
	_, err := pgx.ForEachRow(rows, []any{&address.Class, &address.OID, &sql}, func() error {
		p.followUps[address] = sql
		return nil
	})
	if err != nil {
		return fmt.Errorf("read foreign keys and materialized views: %w", err)
	}
	return nil
}

func (p *planner) isFlattened(e *entry) bool { return e.kind == "TABLE" && p.flattened[e.oid] }

func (p *planner) omits(e *entry) bool {
	return p.isFlattened(e) || p.outOfScope[e.address()] || slices.ContainsFunc(e.dependsOn, func(id int) bool { return p.omitted[id] })
}

func (p *planner) omit(e *entry) {
	p.omitted[e.id] = true
	// A table's own defaults and indexes are not missed without it.
	_, index := tableStages[e.kind]
	if e.class != 0 && !p.isFlattened(e) && !index && e.kind != "DEFAULT" {
		p.Omitted = append(p.Omitted, e.title)
	}
}

var tableStages = map[string]origin.Stage{"CONSTRAINT": origin.StageConstraints, "INDEX": origin.StageIndexes, "INDEX ATTACH": origin.StageAttachments}

func (p *planner) stepOf(e *entry) origin.Step {
	step := origin.Step{Stage: origin.StageTables, Title: e.title, SQL: e.sql, Optional: p.optional(e), Relations: e.tables}
	if !e.afterRows {
		return step
	}
	step.Stage = origin.StageLinks
	stage, perTable := tableStages[e.kind]
	table := p.replicatedTable(e)
	if perTable && table != 0 {
		step.Stage, step.Table = stage, table
	}
	return step
}

// addStep adds an entry's step, and after it the slow half if it has one.
func (p *planner) addStep(e *entry, step origin.Step) {
	followUp, slow := p.followUps[e.address()]
	if slow && e.kind == "FK CONSTRAINT" {
		// Adding it holds apply, so the scan is left for later.
		step.SQL = strings.TrimSuffix(step.SQL, ";") + " NOT VALID;"
	}
	p.Steps = append(p.Steps, step)
	r := p.relationAt(e.address())
	if r != nil && (r.isTable() || r.isSequence()) && r.name.Schema+"."+r.name.Name == e.name() {
		p.Created[r.oid] = r.name
	}
	if slow && (e.kind == "FK CONSTRAINT" || e.kind == "MATERIALIZED VIEW") {
		p.Steps = append(p.Steps, origin.Step{
			Stage: origin.StageScans, Title: e.title, SQL: followUp, Optional: step.Optional || e.kind == "MATERIALIZED VIEW", Relations: e.tables,
		})
	}
}

// shapesExisting reports whether an entry would create or reshape a relation that the target
// already has. Such a relation only gets the indexes, constraints and triggers it lacks.
func (p *planner) shapesExisting(e *entry) bool {
	switch e.kind {
	case "TABLE", "SEQUENCE":
		return p.existing[e.oid]
	case "DEFAULT", "SEQUENCE OWNED BY", "TABLE ATTACH", "ACL", "COMMENT", "SECURITY LABEL", "ROW SECURITY":
		relations := p.relationsUnder(e)
		return len(relations) > 0 && !slices.ContainsFunc(relations, func(r *relation) bool { return !p.existing[r.oid] })
	}
	return false
}

// relationsUnder returns the tables, sequences and views that an entry directly depends on.
func (p *planner) relationsUnder(e *entry) (relations []*relation) {
	for _, id := range e.dependsOn {
		r := p.relationAt(p.byID[id].address())
		if r != nil {
			relations = append(relations, r)
		}
	}
	return relations
}

// replicatedTable returns the one replicated table that brings the rows of all an entry's tables, or zero.
func (p *planner) replicatedTable(e *entry) (owner uint32) {
	for i, table := range e.tables {
		if i > 0 && p.replicatedAs[table] != owner {
			return 0
		}
		owner = p.replicatedAs[table]
	}
	return owner
}

// optional holds for what only the owner of an object that the target came with may do.
func (p *planner) optional(e *entry) bool {
	return e.title == publicSchema || e.title == "acl SCHEMA public" || e.kind == "COMMENT" ||
		(e.kind == "ACL" && slices.ContainsFunc(e.dependsOn, func(id int) bool { return p.byID[id].kind == "EXTENSION" }))
}
