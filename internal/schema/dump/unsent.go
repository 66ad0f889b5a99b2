package dump

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// familySQL relates each of the tables $1 to itself and to those whose rules bind its rows: its parents, and its partitions.
const familySQL = `
WITH RECURSIVE above(sent, oid) AS (
	SELECT oid, oid FROM unnest($1::oid[]) AS oid UNION SELECT sent, inhparent FROM above JOIN pg_inherits ON inhrelid = oid
), family(sent, oid) AS (
	TABLE above UNION SELECT oid, relid::oid FROM unnest($1::oid[]) AS oid, pg_partition_tree(oid)
)`

// unsentSQL spreads the columns $2 of the tables $1 over their families, and adds those that are generated from them.
const unsentSQL = familySQL + `, listed AS (
	SELECT a.attrelid, a.attnum FROM unnest($1::oid[], $2::text[]) AS u(sent, name) JOIN family f USING (sent)
	JOIN pg_attribute a ON a.attrelid = f.oid AND a.attname = u.name WHERE a.attidentity = ''
), unsent AS (
	SELECT attrelid, attnum, attname::text, attnotnull FROM pg_attribute WHERE (attrelid, attnum) IN (
		TABLE listed UNION SELECT e.adrelid, e.adnum FROM listed l
		JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = l.attrelid AND d.refobjsubid = l.attnum
		JOIN pg_attrdef e ON e.tableoid = d.classid AND e.oid = d.objid)
)`

// brokenRule is a constraint or a unique index. Check is its name if it is a check constraint, which CREATE TABLE may hold.
type brokenRule struct {
	Class, OID, Table uint32
	Check             string
	// Description is "" for what is told of elsewhere.
	Description string
}

const (
	constraintRuleSQL = `SELECT k.tableoid, k.oid, k.conrelid, CASE k.contype WHEN 'c' THEN k.conname::text ELSE '' END,
		CASE WHEN k.contype = 'n' OR k.conparentid <> 0 THEN '' ELSE coalesce(pg_describe_object(k.tableoid, k.oid, 0), '') END FROM pg_constraint k `
	onUnsentSQL = unsentSQL + `, users AS (
			SELECT d.classid, d.objid FROM unsent u
			JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = u.attrelid AND d.refobjsubid = u.attnum
		) ` + constraintRuleSQL + `WHERE (k.tableoid, k.oid) IN (TABLE users)
		UNION ALL SELECT 'pg_class'::regclass, i.indexrelid, i.indrelid, '', coalesce(pg_describe_object('pg_class'::regclass, i.indexrelid, 0), '')
		FROM pg_index i WHERE (i.indisunique OR i.indisexclusion) AND ('pg_class'::regclass, i.indexrelid) IN (TABLE users)`
	toFilteredSQL = familySQL + constraintRuleSQL + `WHERE k.contype = 'f' AND k.confrelid IN (SELECT oid FROM family)`
)

// findBroken finds the rules that cannot hold for the part of the rows and columns that arrive.
func (s *Scope) findBroken(ctx context.Context, source pg.Querier, sent []*catalog.SentTable) error {
	var (
		filtered, tables []uint32
		columns          []string
	)
	for _, table := range sent {
		if table.RowFilter != "" {
			filtered = append(filtered, table.OID)
		}
		for _, column := range table.Columns {
			if !column.Generated && !slices.Contains(table.Sent, column.Name) {
				tables, columns = append(tables, table.OID), append(columns, column.Name)
			}
		}
	}
	if len(filtered)+len(tables) == 0 {
		return nil
	}
	if err := s.readUnsent(ctx, source, tables, columns); err != nil {
		return fmt.Errorf("read the columns that are not published: %w", err)
	}
	onUnsent, err := pg.Collect(ctx, source, pgx.RowToStructByPos[brokenRule], onUnsentSQL, tables, columns)
	if err != nil {
		return fmt.Errorf("read the constraints of columns that are not published: %w", err)
	}
	toFiltered, err := pg.Collect(ctx, source, pgx.RowToStructByPos[brokenRule], toFilteredSQL, filtered)
	if err != nil {
		return fmt.Errorf("read the foreign keys to filtered tables: %w", err)
	}
	s.broken, s.brokenChecks = map[Address]bool{}, map[uint32][]string{}
	for _, rule := range append(onUnsent, toFiltered...) {
		s.broken[Address{Class: rule.Class, OID: rule.OID}] = true
		if rule.Check != "" {
			s.brokenChecks[rule.Table] = append(s.brokenChecks[rule.Table], rule.Check)
		}
		if rule.Description != "" && !slices.Contains(s.Unkept, rule.Description) {
			s.Unkept = append(s.Unkept, rule.Description)
		}
	}
	return nil
}

func (s *Scope) readUnsent(ctx context.Context, source pg.Querier, tables []uint32, columns []string) error {
	var (
		table               uint32
		column, description string
		notNull             bool
	)
	s.Unsent = map[uint32][]string{}
	rows, _ := source.Query(ctx, unsentSQL+` SELECT attrelid, attname, attnotnull,
		coalesce(pg_describe_object('pg_class'::regclass, attrelid, attnum), '') FROM unsent ORDER BY attrelid, attnum`, tables, columns)
	_, err := pgx.ForEachRow(rows, []any{&table, &column, &notNull, &description}, func() error {
		s.Unsent[table] = append(s.Unsent[table], column)
		if notNull {
			s.Unkept = append(s.Unkept, "NOT NULL on "+description)
		}
		return nil
	})
	return err
}

// breaks holds for a NOT NULL or a check that the rows would break. Printed within their table, they have no address.
func (s *Scope) breaks(o *schema.Object) bool {
	if o.Key.Class != schema.KindTable {
		return false
	}
	table := o.Top().Address.OID
	return (o.Kind == schema.KindNotNull && slices.Contains(s.Unsent[table], o.Key.Column)) ||
		(o.Kind == schema.KindCheck && slices.Contains(s.brokenChecks[table], o.Key.PartName()))
}
