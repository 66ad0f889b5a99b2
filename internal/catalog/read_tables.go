package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// unvalidatedDomainsSQL finds the domains that have a NOT VALID constraint, by index.
const unvalidatedDomainsSQL = "SELECT contypid FROM pg_catalog.pg_constraint WHERE conrelid = 0 AND NOT convalidated"

// tablesSQL takes a set of OIDs and a condition. It walks pg_inherits itself, since pg_partition_tree locks each partition.
const tablesSQL = `
SELECT c.oid, n.nspname, c.relname, pg_get_userbyid(c.relowner), c.relkind = 'p', c.relpersistence = 'u', c.reloftype <> 0,
	ARRAY(SELECT relid::oid FROM pg_catalog.pg_partition_ancestors(c.oid) WHERE c.relispartition AND relid <> c.oid),
	totals.pages * current_setting('block_size')::bigint, c.relreplident = 'f', totals.reacts, totals.computes,
	totals.unvalidated OR EXISTS (` + unvalidatedDomainsSQL + `),
	c.relrowsecurity AND c.relforcerowsecurity, row_security_active(c.oid), pg_has_role(c.relowner, 'USAGE'),
	coalesce(has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'), false),
	coalesce(has_table_privilege(c.oid, 'INSERT') AND has_table_privilege(c.oid, 'UPDATE')
		AND has_table_privilege(c.oid, 'DELETE') AND has_table_privilege(c.oid, 'TRUNCATE'), false)
FROM (%s) AS chosen(oid)` + relationSQL + `
CROSS JOIN LATERAL (
	WITH RECURSIVE family AS (
		SELECT c.oid, c.relkind, c.relpages, c.reltoastrelid
		UNION ALL
		SELECT p.* FROM family f,
			LATERAL (SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = f.oid AND f.relkind = 'p' OFFSET 0) i,
			LATERAL (SELECT oid, relkind, relpages, reltoastrelid FROM pg_catalog.pg_class WHERE oid = i.inhrelid OFFSET 0) p
	)
	SELECT sum(m.relpages::bigint + coalesce((SELECT relpages FROM pg_catalog.pg_class WHERE oid = m.reltoastrelid), 0))::bigint AS pages,
		bool_or(EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = m.oid AND tgenabled IN ('R', 'A') OFFSET 0)
			OR EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = m.oid AND ev_enabled IN ('R', 'A') OFFSET 0)) AS reacts,
		bool_or(EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = m.oid AND (indexprs IS NOT NULL OR indpred IS NOT NULL) OFFSET 0)
			OR EXISTS (SELECT FROM pg_catalog.pg_statistic_ext WHERE stxrelid = m.oid AND stxexprs IS NOT NULL OFFSET 0)
			OR (m.relkind = 'p' AND EXISTS (SELECT FROM pg_catalog.pg_partitioned_table WHERE partrelid = m.oid AND partexprs IS NOT NULL OFFSET 0))) AS computes,
		bool_or(EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE conrelid = m.oid AND NOT convalidated AND contype IN ('c', 'n') OFFSET 0)) AS unvalidated
	FROM family m
) totals
WHERE c.relkind IN ('r', 'p') AND %s
ORDER BY n.nspname, c.relname`

// columnsSQL includes ctid, which tells a table without columns from one that has been dropped.
const columnsSQL = `
WITH RECURSIVE attributes AS MATERIALIZED (
	SELECT a.* FROM unnest($1::oid[]) AS chosen(oid), LATERAL (
		SELECT attrelid, attname, attnum, atttypid, atttypmod, attcollation, attnotnull, atthasdef, attidentity, attgenerated
		FROM pg_catalog.pg_attribute WHERE attrelid = chosen.oid AND attnum >= -1 AND NOT attisdropped OFFSET 0) a
), unvalidated AS MATERIALIZED (
	` + unvalidatedDomainsSQL + `
), resolved(declared, has_default, base, under, modifier, own_modifier, loose) AS (
	SELECT t.oid, t.typdefault IS NOT NULL, t.oid, t.typbasetype, -1, t.typtypmod, t.oid IN (SELECT contypid FROM unvalidated)
	FROM (SELECT DISTINCT atttypid FROM attributes) a,
		LATERAL (SELECT oid, typdefault, typbasetype, typtypmod FROM pg_catalog.pg_type WHERE oid = a.atttypid OFFSET 0) t
	UNION ALL
	SELECT r.declared, r.has_default, t.oid, t.typbasetype, r.own_modifier, t.typtypmod, r.loose OR t.oid IN (SELECT contypid FROM unvalidated) FROM resolved r,
		LATERAL (SELECT oid, typbasetype, typtypmod FROM pg_catalog.pg_type WHERE oid = r.under OFFSET 0) t
), types AS MATERIALIZED (
	SELECT r.declared, format('%I.%I', n.nspname, t.typname) AS base, t.oid AS base_oid, t.typtype = 'e' AS is_enum, r.declared <> r.base AS domain,
		t.typcategory = 'A' AS is_array, r.has_default, r.modifier, r.loose,
		EXISTS (SELECT FROM pg_catalog.pg_cast WHERE castsource = 'pg_catalog.text'::regtype AND casttarget = t.oid AND castmethod = 'f' AND oid >= 16384 OFFSET 0) AS cast_from_text,
		format('OPERATOR(%I.=)', CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_operator o WHERE o.oprname = '='
			AND o.oprleft = t.oid AND o.oprright = t.oid AND o.oprnamespace = n.oid OFFSET 0) THEN n.nspname ELSE 'pg_catalog' END) AS equals
	FROM resolved r, LATERAL (SELECT * FROM pg_catalog.pg_type WHERE oid = r.base OFFSET 0) t,
		LATERAL (SELECT oid, nspname FROM pg_catalog.pg_namespace WHERE oid = t.typnamespace OFFSET 0) n
	WHERE r.under = 0
)
SELECT a.attrelid, a.attname, a.attnum, format_type(a.atttypid, a.atttypmod), a.atttypid, t.base, t.base_oid, t.is_enum, t.domain, t.is_array,
	t.equals, coalesce((SELECT collname FROM pg_catalog.pg_collation WHERE oid = a.attcollation), ''),
	a.attnotnull, a.atthasdef OR a.attidentity <> '' OR t.has_default, a.attgenerated <> '', a.attgenerated = 'v', a.attidentity = 'a',
	format_type(t.base_oid, CASE WHEN t.domain THEN t.modifier ELSE a.atttypmod END), t.cast_from_text, t.loose,
	a.attnotnull AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint
		WHERE conrelid = a.attrelid AND contype = 'n' AND conkey = ARRAY[a.attnum] AND NOT convalidated OFFSET 0)
FROM attributes a JOIN types t ON t.declared = a.atttypid ORDER BY a.attrelid, a.attnum`

const indexesSQL = `
SELECT i.indrelid, x.relname::text, i.indisprimary, (i.indkey::int2[])[0:i.indnkeyatts - 1], i.indisunique AND i.indimmediate, m.amname = 'btree',
	i.indimmediate AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident ELSE false END,
	EXISTS (SELECT FROM generate_series(0, i.indnkeyatts - 1) AS k
		WHERE CASE WHEN i.indclass[k] >= 16384 THEN NOT (SELECT opcdefault FROM pg_catalog.pg_opclass WHERE oid = i.indclass[k]) END
			OR i.indcollation[k] <> (SELECT attcollation FROM pg_catalog.pg_attribute WHERE attrelid = i.indrelid AND attnum = i.indkey[k]))
FROM unnest($1::oid[]) AS chosen(oid),
	LATERAL (SELECT relreplident FROM pg_catalog.pg_class WHERE oid = chosen.oid OFFSET 0) c,
	LATERAL (SELECT * FROM pg_catalog.pg_index WHERE indrelid = chosen.oid OFFSET 0) i,
	LATERAL (SELECT relname, relam FROM pg_catalog.pg_class WHERE oid = i.indexrelid OFFSET 0) x,
	LATERAL (SELECT amname FROM pg_catalog.pg_am WHERE oid = x.relam OFFSET 0) m
WHERE i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
ORDER BY i.indrelid, i.indisprimary DESC, i.indexrelid`

// Tables returns every table of the user's, sorted by name.
func Tables(ctx context.Context, db pg.Querier) ([]*Table, error) {
	return readTables(ctx, db, fmt.Sprintf(tablesSQL, allTablesSQL, UserRelationSQL))
}

// TablesWithOIDs returns those of the tables that still exist.
func TablesWithOIDs(ctx context.Context, db pg.Querier, oids []uint32) ([]*Table, error) {
	return readTables(ctx, db, fmt.Sprintf(tablesSQL, givenSQL, "true"), oids)
}

// TablesNamed returns those of the named tables that exist.
func TablesNamed(ctx context.Context, db pg.Querier, names []pg.Name) ([]*Table, error) {
	return readTables(ctx, db, fmt.Sprintf(tablesSQL, namedSQL, "true"), nameArguments(names)...)
}

// UserTablesNamed is TablesNamed among the tables that Tables returns.
func UserTablesNamed(ctx context.Context, db pg.Querier, names []pg.Name) ([]*Table, error) {
	return readTables(ctx, db, fmt.Sprintf(tablesSQL, namedSQL, UserRelationSQL), nameArguments(names)...)
}

func readTables(ctx context.Context, db pg.Querier, sql string, arguments ...any) ([]*Table, error) {
	tables, err := pg.Collect(ctx, db, func(row pgx.CollectableRow) (*Table, error) {
		var t Table
		return &t, row.Scan(&t.OID, &t.Name.Schema, &t.Name.Name, &t.Owner, &t.Partitioned, &t.Unlogged, &t.Typed, &t.Ancestors, &t.Bytes,
			&t.FullIdentity, &t.ReactsToReplicas, &t.Computes, &t.MayBeUnvalidated,
			&t.ForcesRowSecurity, &t.HidesRows, &t.Owned, &t.Readable, &t.Writable)
	}, sql, arguments...)
	if err != nil {
		return nil, fmt.Errorf("read tables: %w", err)
	}
	if len(tables) == 0 {
		return tables, nil
	}
	oids := oidsOf(tables)
	indexes, err := pg.Collect(ctx, db, pgx.RowToStructByPos[indexRow], indexesSQL, oids)
	if err != nil {
		return nil, fmt.Errorf("read indexes: %w", err)
	}
	// Columns come last, so that a table or a column that is dropped between the queries is left out.
	columns, err := readColumns(ctx, db, oids)
	if err != nil {
		return nil, fmt.Errorf("read columns: %w", err)
	}
	tables = slices.DeleteFunc(tables, func(table *Table) bool {
		_, exists := columns[table.OID]
		return !exists
	})
	for _, table := range tables {
		table.Columns = columns[table.OID]
	}
	byOID := ByOID(tables)
	for _, index := range indexes {
		if table := byOID[index.Table]; table != nil {
			index.addTo(table)
		}
	}
	return tables, nil
}

func oidsOf(tables []*Table) []uint32 {
	oids := make([]uint32, len(tables))
	for i, table := range tables {
		oids[i] = table.OID
	}
	return oids
}

// readColumns returns an entry for each of the tables that exists.
func readColumns(ctx context.Context, db pg.Querier, oids []uint32) (map[uint32][]Column, error) {
	var (
		oid uint32
		c   Column
	)
	columns := make(map[uint32][]Column, len(oids))
	rows, _ := db.Query(ctx, columnsSQL, oids)
	_, err := pgx.ForEachRow(rows, []any{
		&oid, &c.Name, &c.Number, &c.Type, &c.TypeOID, &c.BaseType, &c.BaseOID, &c.Enum, &c.Domain, &c.Array, &c.Equals,
		&c.Collation, &c.NotNull, &c.HasDefault, &c.Generated, &c.Virtual, &c.IdentityAlways, &c.StoredType, &c.CastFromText, &c.LooseDomain, &c.NeverNull,
	}, func() error {
		if c.Number < 0 {
			columns[oid] = nil
		} else {
			columns[oid] = append(columns[oid], c)
		}
		return nil
	})
	return columns, err
}

type indexRow struct {
	Table                   uint32
	Name                    string
	Primary                 bool
	Numbers                 []int16
	Unique, BTree, Identity bool
	OwnOrder                bool
}

// addTo gives the table its index, unless one of the columns has been dropped, and the index with it.
func (r indexRow) addTo(table *Table) {
	index := Index{Name: r.Name, Primary: r.Primary, Unique: r.Unique, OwnOrder: r.OwnOrder}
	for _, number := range r.Numbers {
		place := slices.IndexFunc(table.Columns, func(c Column) bool { return c.Number == number })
		if place < 0 {
			return
		}
		index.Columns = append(index.Columns, table.Columns[place].Name)
	}
	if r.Identity {
		table.Key = index.Columns
	}
	if r.BTree {
		table.Indexes = append(table.Indexes, index)
	}
}
