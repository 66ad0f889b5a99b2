package catalog

import "github.com/pgratchet/pgratchet/internal/pg"

// UserRelationSQL holds for a pg_class row c, in the pg_namespace row n, that belongs to the
// user: not to the system, an extension, another session or pgratchet.
const UserRelationSQL = `c.relpersistence <> 't'
	AND n.nspname NOT IN ('information_schema', 'pgratchet') AND n.nspname !~ '^pg_'
	AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend e
		WHERE e.classid = 'pg_catalog.pg_class'::regclass AND e.objid = c.oid AND e.deptype = 'e' OFFSET 0)`

// The queries of this package start from one of these sets of OIDs, and look up everything else row by row.
// OFFSET 0 keeps the planner from turning such a lookup into a join, for which it may scan a whole catalog.
const (
	allTablesSQL    = `SELECT oid FROM pg_catalog.pg_class WHERE relkind IN ('r', 'p')`
	allSequencesSQL = `SELECT seqrelid FROM pg_catalog.pg_sequence`
	givenSQL        = `SELECT DISTINCT unnest($1::oid[])`
	namedSQL        = `SELECT DISTINCT c.oid FROM unnest($1::name[], $2::name[]) AS given(schema, name),
		LATERAL (SELECT oid FROM pg_catalog.pg_class WHERE relname = given.name
			AND relnamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = given.schema) OFFSET 0) c`
)

// relationSQL follows a FROM item named chosen, and adds its pg_class row c and pg_namespace row n.
const relationSQL = `
	CROSS JOIN LATERAL (SELECT * FROM pg_catalog.pg_class WHERE oid = chosen.oid OFFSET 0) c
	CROSS JOIN LATERAL (SELECT oid, nspname FROM pg_catalog.pg_namespace WHERE oid = c.relnamespace OFFSET 0) n`

// lineageSQL is a recursive WITH query of the relations in $1, and their partition and inheritance ancestors.
const lineageSQL = `lineage(oid) AS (
	SELECT unnest($1::oid[])
	UNION
	SELECT i.inhparent FROM lineage, LATERAL (SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid = lineage.oid OFFSET 0) i
)`

// nameArguments returns the arguments of namedSQL.
func nameArguments(names []pg.Name) []any {
	schemas, relations := make([]string, len(names)), make([]string, len(names))
	for i, name := range names {
		schemas[i], relations[i] = name.Schema, name.Name
	}
	return []any{schemas, relations}
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
