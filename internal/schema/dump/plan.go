package dump

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// Plan is how to give the target the source's schema.
type Plan struct {
	Steps []origin.Step
	// Omitted names what is not created because it needs something that is left out.
	Omitted []string
	// Created holds the tables and sequences that the steps create, by their OIDs on the source.
	Created map[uint32]pg.Name
	// trials are the steps by entry, and what only the converger will make.
	trials []*trial
}

// planner decides, entry by entry, whether and when each is run.
type planner struct {
	Plan
	*assembly
	model *schema.Model
	scope *Scope
	// unwanted holds the objects that are left out, although the entry that has them may not be.
	unwanted map[*schema.Object]bool
	// omitted holds the entries left out so far.
	omitted map[*schema.Entry]bool
	// required holds the entries whose failure stops the run.
	required map[*schema.Entry]bool
	// existing holds the source's relations that the target already has.
	existing map[uint32]bool
	// flattened holds the source's partitions whose rows go into one plain table on the target.
	flattened map[uint32]bool
	// unsynced holds the sequences that are created for a table's sake, and not replicated.
	unsynced map[uint32]bool
	// replicatedAs maps a source table to the replicated table that brings its rows.
	replicatedAs map[uint32]uint32
	// validations holds, for a foreign key, the slow half of its creation.
	validations map[Address]string
	// limited holds, in a limited plan, each entry that is in it: true for a part, false for a prerequisite.
	limited map[*schema.Entry]bool
	options Options
}

func newPlanner(a *assembly, scope *Scope, options Options) *planner {
	return &planner{
		Plan: Plan{Created: map[uint32]pg.Name{}}, assembly: a, scope: scope, options: options,
		model:   schema.NewModel(&schema.Dump{Entries: a.entries, Bindings: a.bindings, Database: a.database}),
		omitted: map[*schema.Entry]bool{}, existing: map[uint32]bool{}, flattened: map[uint32]bool{}, replicatedAs: map[uint32]uint32{},
	}
}

// NewPlan dumps the source's schema and arranges the part in scope into steps.
// It gives way to the application as often as it takes, and tells the observer why it waits.
func NewPlan(ctx context.Context, r *Reader, conn *pgx.Conn, inv *catalog.Inventory, scope *Scope, observer *telemetry.Observer) (*Plan, error) {
	a, err := r.readScope(ctx, conn, scope, observer.Waiter())
	if err != nil {
		return nil, err
	}
	return r.plan(ctx, conn, a, inv, scope)
}

// PlanLastRead is NewPlan for what the reader has already, which must be all of the scope. It waits for nothing.
func PlanLastRead(ctx context.Context, r *Reader, conn *pgx.Conn, inv *catalog.Inventory, scope *Scope) (*Plan, error) {
	return r.plan(ctx, conn, r.assemble(), inv, scope)
}

func (r *Reader) plan(ctx context.Context, conn *pgx.Conn, a *assembly, inv *catalog.Inventory, scope *Scope) (*Plan, error) {
	p := newPlanner(a, scope, r.options)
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
	p.unsynced = map[uint32]bool{}
	for _, sequence := range inv.SourceSequences {
		p.existing[sequence.OID], p.unsynced[sequence.OID] = inv.TargetSequences[sequence.Name] != nil, true
	}
	for _, sequence := range inv.Sequences {
		delete(p.unsynced, sequence.OID)
	}
}

func (p *planner) plan(ctx context.Context, source pg.Querier) (*Plan, error) {
	if err := p.readValidations(ctx, source); err != nil {
		return nil, err
	}
	p.findRequired()
	p.unwanted = p.scope.unwanted(p.model, p.options.Exclusions)
	p.planDatabase()
	for _, e := range p.entries {
		before := len(p.Steps)
		switch {
		case p.omits(e):
			p.omit(e)
		case p.scope.Refreshes && e.Populated && !p.excludes(e) && p.isPresent(e):
			p.Steps = append(p.Steps, origin.Step{Stage: origin.StageScans, Title: titleOf(e), SQL: refreshSQL(e), Optional: true})
		case p.shapesExisting(e) || p.excludes(e) || p.isPresent(e):
		case p.limited != nil:
			p.addLimited(e)
		default:
			p.addStep(e, p.stepOf(e))
		}
		p.addTrial(e, p.Steps[before:])
	}
	return &p.Plan, nil
}

func (p *planner) readValidations(ctx context.Context, source pg.Querier) error {
	var (
		oids    []uint32
		address Address
		name    string
	)
	for _, e := range p.entries {
		if e.Kind == "FK CONSTRAINT" {
			oids = append(oids, e.Address.OID)
		}
	}
	p.validations = map[Address]string{}
	// Before PostgreSQL 18, a partitioned table cannot take part in a foreign key that is validated later.
	rows, _ := source.Query(ctx, `SELECT k.tableoid, k.oid, k.conname FROM pg_constraint k JOIN unnest($1::oid[]) AS oid USING (oid)
		WHERE k.convalidated AND NOT EXISTS (SELECT FROM pg_class c WHERE c.oid IN (k.conrelid, k.confrelid) AND c.relkind = 'p')`, oids)
	_, err := pgx.ForEachRow(rows, []any{&address.Class, &address.OID, &name}, func() error {
		e := p.byAddress[address]
		// It may have been renamed or validated since the dump.
		if e.Tag == e.Relation.Tag+" "+name && !strings.HasSuffix(e.SQL, " NOT VALID;") {
			p.validations[address] = "ALTER TABLE ONLY " + nameOf(e.Relation).Quoted() + " VALIDATE CONSTRAINT " + pg.Ident(name)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read foreign keys: %w", err)
	}
	return nil
}

func nameOf(e *schema.Entry) pg.Name {
	return pg.Name{Schema: e.Schema, Name: e.Tag}
}

func refreshSQL(e *schema.Entry) string { return "REFRESH MATERIALIZED VIEW " + nameOf(e).Quoted() }

func isPublicSchema(e *schema.Entry) bool { return e.Kind == "SCHEMA" && e.Tag == "public" }

func (p *planner) isFlattened(e *schema.Entry) bool {
	return e.Kind == "TABLE" && p.flattened[e.Address.OID]
}

func (p *planner) omits(e *schema.Entry) bool {
	if e.Kind == "USER MAPPING" {
		// Steps are stored and logged, and this can hold a password.
		return true
	}
	return p.isFlattened(e) || p.scope.Omitted[e.Address] || slices.ContainsFunc(e.Needs, func(needed *schema.Entry) bool { return p.omitted[needed] })
}

func (p *planner) omit(e *schema.Entry) {
	p.omitted[e] = true
	// A table's own defaults and indexes are not missed without it.
	_, index := tableStages[e.Kind]
	if e.Address.Class != 0 && !p.isFlattened(e) && !index && e.Kind != "DEFAULT" && !p.scope.broken[e.Address] {
		p.Omitted = append(p.Omitted, titleOf(e))
	}
}

var tableStages = map[string]origin.Stage{"CONSTRAINT": origin.StageConstraints, "INDEX": origin.StageIndexes, "INDEX ATTACH": origin.StageAttachments}

func (p *planner) stepOf(e *schema.Entry) origin.Step {
	step := origin.Step{Stage: origin.StageTables, Title: titleOf(e), SQL: p.sqlOf(e), Relations: p.tablesOf(e)}
	// Only its owner may give away the schema that the target came with.
	step.Optional = !p.required[e] || isPublicSchema(e)
	if !e.AfterRows {
		return step
	}
	step.Stage = origin.StageLinks
	stage, perTable := tableStages[e.Kind]
	table := p.replicatedTable(step.Relations)
	if perTable && table != 0 {
		step.Stage, step.Table = stage, table
	}
	return step
}

// sqlOf adds to an entry's statements what pg_restore would, and takes out what is unwanted.
func (p *planner) sqlOf(e *schema.Entry) string {
	if e.Kind == "EXTENSION" {
		return extensionSQL(e)
	}
	wanted, unwanted := p.objectsOf(e)
	sql := withoutObjects(e.SQL, unwanted)
	if !p.unsynced[e.Address.OID] {
		sql += e.RewindSQL()
	}
	if e.AccessMethod != "" {
		sql = "SET LOCAL default_table_access_method = " + pg.Ident(e.AccessMethod) + ";\n" + sql
	}
	if slices.ContainsFunc(wanted, func(o *schema.Object) bool { return o.Kind == schema.KindOwner }) {
		sql += "\n" + e.OwnerSQL()
	}
	return sql
}

// addStep adds an entry's step, and after it the slow half if it has one.
func (p *planner) addStep(e *schema.Entry, step origin.Step) {
	wanted, unwanted := p.objectsOf(e)
	if len(wanted) > 0 && wanted[0].Grant != nil && (len(unwanted) > 0 || slices.ContainsFunc(wanted, p.scope.isPresent) || strings.Contains(e.SQL, "SET SESSION AUTHORIZATION")) {
		// A grant in another's name may be refused, and must not take the rest with it.
		for _, o := range slices.DeleteFunc(wanted, p.scope.isPresent) {
			step.SQL, step.Makes = o.SQL, diff.Made([]*schema.Object{o})
			p.Steps = append(p.Steps, step)
		}
		return
	}
	// The target may lack an extension's version, and so its members.
	step.Makes = diff.Made(slices.DeleteFunc(wanted, func(o *schema.Object) bool { return o.Kind == schema.KindVersion || o.Kind == schema.KindMember }))
	scan := origin.Step{Stage: origin.StageScans, Title: step.Title, SQL: p.validations[e.Address], Optional: step.Optional, Relations: step.Relations}
	if scan.SQL != "" {
		// Adding it holds apply, so the scan is left for later.
		step.SQL = strings.TrimSuffix(step.SQL, ";") + " NOT VALID;"
		scan.Makes, step.Makes = step.Makes, []schema.Record{diff.Interim(step.Makes[0].Key)}
	}
	if e.Populated {
		scan.SQL, scan.Optional = refreshSQL(e), true
	}
	p.Steps = append(p.Steps, step)
	if scan.SQL != "" {
		p.Steps = append(p.Steps, scan)
	}
	if e.Kind == "TABLE" || e.Kind == "SEQUENCE" {
		p.Created[e.Address.OID] = nameOf(e)
	}
}

// shapesExisting reports whether an entry would create or reshape a relation that the target
// already has. Such a relation only gets the indexes, constraints and triggers it lacks.
func (p *planner) shapesExisting(e *schema.Entry) bool {
	switch e.Kind {
	case "TABLE", "SEQUENCE":
		return p.existing[e.Address.OID]
	case "DEFAULT", "SEQUENCE OWNED BY", "TABLE ATTACH", "ACL", "COMMENT", "SECURITY LABEL", "ROW SECURITY":
		relations := p.relationsUnder(e)
		return len(relations) > 0 && !slices.ContainsFunc(relations, func(r *relation) bool { return !p.existing[r.oid] })
	}
	return false
}

// relationsUnder returns the tables, sequences and views that an entry directly needs.
func (p *planner) relationsUnder(e *schema.Entry) (relations []*relation) {
	for _, needed := range e.Needs {
		r := p.relationAt(needed.Address)
		if r != nil {
			relations = append(relations, r)
		}
	}
	return relations
}

// replicatedTable returns the one replicated table that brings the rows of all the tables, or zero.
func (p *planner) replicatedTable(tables []uint32) (owner uint32) {
	for i, table := range tables {
		if i > 0 && p.replicatedAs[table] != owner {
			return 0
		}
		owner = p.replicatedAs[table]
	}
	return owner
}
