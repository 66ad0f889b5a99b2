package dump

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	pgClass      = 1259
	publicSchema = "schema public"
)

// Plan is how to give the target the source's schema.
type Plan struct {
	Steps []origin.Step
	// Omitted names what is not created because it needs a table that is left out.
	Omitted []string
}

// planner decides, entry by entry, whether and when each is run.
type planner struct {
	Plan
	scope   *Scope
	entries map[int]*entry
	omitted map[int]bool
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

// NewPlan dumps the source's schema and arranges the part in scope into steps.
func NewPlan(ctx context.Context, source *pg.Endpoint, conn *pgx.Conn, inv *catalog.Inventory, scope *Scope, options Options) (*Plan, error) {
	views, err := unwantedViews(ctx, conn, options)
	if err != nil {
		return nil, err
	}
	entries, err := dump(ctx, source, options, conn.PgConn().ParameterStatus("client_encoding"), slices.Concat(scope.leftOut, views))
	if err != nil {
		return nil, err
	}
	p := &planner{
		scope: scope, entries: map[int]*entry{}, omitted: map[int]bool{},
		existing: map[uint32]bool{}, flattened: map[uint32]bool{}, replicatedAs: map[uint32]uint32{},
	}
	if p.followUps, err = readFollowUps(ctx, conn); err != nil {
		return nil, err
	}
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
	// A role can only be given a table in a schema where it may create one, so those grants go first.
	slices.SortStableFunc(entries, func(a, b entry) int { return a.rank() - b.rank() })
	for i := range entries {
		p.entries[entries[i].id] = &entries[i]
	}
	if options.Only != nil {
		p.limitTo(options.Only, entries)
	}
	for i := range entries {
		p.add(&entries[i])
	}
	return &p.Plan, nil
}

func (e *entry) rank() int {
	if e.kind == "SCHEMA" || strings.HasPrefix(e.title, "acl SCHEMA ") {
		return 0
	}
	return 1
}

func readFollowUps(ctx context.Context, source *pgx.Conn) (map[Address]string, error) {
	var (
		address   Address
		sql       string
		followUps = map[Address]string{}
	)
	// Before PostgreSQL 18, a partitioned table cannot take part in a foreign key that is validated later.
	rows, _ := source.Query(ctx, `SELECT k.tableoid, k.oid, format('ALTER TABLE ONLY %s VALIDATE CONSTRAINT %I', k.conrelid::regclass, k.conname)
		FROM pg_constraint k WHERE k.contype = 'f' AND k.convalidated
			AND NOT EXISTS (SELECT FROM pg_class c WHERE c.oid IN (k.conrelid, k.confrelid) AND c.relkind = 'p')
		UNION ALL
		SELECT tableoid, oid, format('REFRESH MATERIALIZED VIEW %s', oid::regclass) FROM pg_class WHERE relkind = 'm' AND relispopulated`)
	_, err := pgx.ForEachRow(rows, []any{&address.Class, &address.OID, &sql}, func() error {
		followUps[address] = sql
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read foreign keys and materialized views: %w", err)
	}
	return followUps, nil
}

func (p *planner) add(e *entry) {
	address := Address{e.class, e.oid}
	flattened := e.kind == "TABLE" && p.flattened[e.oid]
	if flattened || p.scope.Omitted[address] || slices.ContainsFunc(e.dependsOn, func(id int) bool { return p.omitted[id] }) {
		// A table's own defaults and indexes are not missed without it.
		_, index := tableStages[e.kind]
		if p.omitted[e.id] = true; e.class != 0 && !flattened && !index && e.kind != "DEFAULT" {
			p.Omitted = append(p.Omitted, e.title)
		}
		return
	}
	part, within := p.limited[e.id]
	if p.shapesExisting(e) || (p.limited != nil && !within) || (within && p.defaultOfExisting(e)) {
		return
	}
	step := origin.Step{Stage: origin.StageTables, Title: e.title, SQL: e.sql, Optional: p.optional(e), Prerequisite: within && !part}
	if within && e.kind == "TABLE ATTACH" {
		// Rows that the stream has yet to move out of a default partition would be in the way.
		step.Stage = origin.StageLinks
	}
	if e.afterRows {
		step.Stage = origin.StageLinks
		if stage, perTable := tableStages[e.kind]; perTable {
			if table := p.replicatedTable(e); table != 0 {
				step.Stage, step.Table = stage, table
			}
		}
	}
	// The key that it points at may be drift, and then so is it.
	step.Optional = step.Optional || (within && e.kind == "FK CONSTRAINT")
	followUp, slow := p.followUps[address]
	if slow && e.kind == "FK CONSTRAINT" {
		// Adding it holds apply, so the scan is left for later.
		step.SQL = strings.TrimSuffix(step.SQL, ";") + " NOT VALID;"
	}
	p.Steps = append(p.Steps, step)
	if slow && (e.kind == "FK CONSTRAINT" || e.kind == "MATERIALIZED VIEW") {
		p.Steps = append(p.Steps, origin.Step{Stage: origin.StageScans, Title: e.title, SQL: followUp, Optional: step.Optional || e.kind == "MATERIALIZED VIEW"})
	}
}

var tableStages = map[string]origin.Stage{"CONSTRAINT": origin.StageConstraints, "INDEX": origin.StageIndexes, "INDEX ATTACH": origin.StageAttachments}

// relations returns the tables, sequences and views that an entry directly depends on.
func (p *planner) relations(e *entry) (relations []*entry) {
	for _, id := range e.dependsOn {
		if other := p.entries[id]; other != nil && other.class == pgClass && other.kind != "INDEX" {
			relations = append(relations, other)
		}
	}
	return relations
}

// shapesExisting reports whether an entry would create or reshape a relation that the target
// already has. Such a relation only gets the indexes, constraints and triggers it lacks.
func (p *planner) shapesExisting(e *entry) bool {
	switch e.kind {
	case "TABLE", "SEQUENCE":
		return p.existing[e.oid]
	case "DEFAULT", "SEQUENCE OWNED BY", "TABLE ATTACH", "ACL", "COMMENT", "SECURITY LABEL", "ROW SECURITY":
		relations := p.relations(e)
		return len(relations) > 0 && !slices.ContainsFunc(relations, func(r *entry) bool { return !p.existing[r.oid] })
	}
	return false
}

// replicatedTable returns the one replicated table that an index belongs to, or zero.
func (p *planner) replicatedTable(e *entry) uint32 {
	var owner uint32
	for i, relation := range p.relations(e) {
		if i > 0 && p.replicatedAs[relation.oid] != owner {
			return 0
		}
		owner = p.replicatedAs[relation.oid]
	}
	return owner
}

// optional holds for what only the owner of an object that the target came with may do.
func (p *planner) optional(e *entry) bool {
	return e.title == publicSchema || e.title == "acl SCHEMA public" || e.kind == "COMMENT" ||
		(e.kind == "ACL" && slices.ContainsFunc(e.dependsOn, func(id int) bool { return p.entries[id] != nil && p.entries[id].kind == "EXTENSION" }))
}
