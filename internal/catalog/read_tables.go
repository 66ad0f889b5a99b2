package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// UserRelationSQL holds for a pg_class row c, in the pg_namespace row n, that belongs to the
// user: not to the system, an extension, another session or pgratchet.
const UserRelationSQL = `c.relpersistence <> 't'
	AND n.nspname NOT IN ('information_schema', 'pgratchet') AND n.nspname !~ '^pg_'
	AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend e
		WHERE e.classid = 'pg_catalog.pg_class'::regclass AND e.objid = c.oid AND e.deptype = 'e')`

// family is a table and its partitions, read without the locks that pg_partition_tree takes.
const tablesSQL = `
WITH RECURSIVE chosen AS (
	SELECT c.oid FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind IN ('r', 'p') AND %s
), family(head, member) AS (
	SELECT oid, oid FROM chosen
	UNION ALL
	SELECT f.head, i.inhrelid FROM family f JOIN pg_catalog.pg_inherits i ON i.inhparent = f.member
	JOIN pg_catalog.pg_class p ON p.oid = i.inhrelid AND p.relispartition
), totals AS (
	SELECT f.head, sum(m.relpages::bigint + coalesce(toast.relpages, 0))::bigint AS pages,
		bool_or(EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = m.oid AND tgenabled IN ('R', 'A'))
			OR EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = m.oid AND ev_enabled IN ('R', 'A'))) AS reacts
	FROM family f JOIN pg_catalog.pg_class m ON m.oid = f.member
	LEFT JOIN pg_catalog.pg_class toast ON toast.oid = m.reltoastrelid GROUP BY f.head
)
SELECT c.oid, n.nspname, c.relname, pg_get_userbyid(c.relowner), c.relkind = 'p', c.relpersistence = 'u',
	ARRAY(SELECT relid::oid FROM pg_catalog.pg_partition_ancestors(c.oid) WHERE c.relispartition AND relid <> c.oid),
	totals.pages * current_setting('block_size')::bigint, c.relreplident = 'f', totals.reacts,
	c.relrowsecurity AND c.relforcerowsecurity, row_security_active(c.oid), pg_has_role(c.relowner, 'USAGE'),
	coalesce(has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'), false),
	coalesce(has_table_privilege(c.oid, 'INSERT') AND has_table_privilege(c.oid, 'UPDATE')
		AND has_table_privilege(c.oid, 'DELETE') AND has_table_privilege(c.oid, 'TRUNCATE'), false)
FROM totals JOIN pg_catalog.pg_class c ON c.oid = totals.head JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
ORDER BY n.nspname, c.relname`

const columnsSQL = `
WITH RECURSIVE resolved(declared, base, under) AS (
	SELECT t.oid, t.oid, t.typbasetype FROM pg_catalog.pg_type t
	WHERE t.oid IN (SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = ANY ($1) AND attnum > 0)
	UNION ALL
	SELECT r.declared, t.oid, t.typbasetype FROM resolved r JOIN pg_catalog.pg_type t ON t.oid = r.under
), types AS MATERIALIZED (
	SELECT r.declared, format('%I.%I', n.nspname, t.typname) AS base, t.oid AS base_oid, t.typtype = 'e' AS is_enum, r.declared <> r.base AS domain,
		t.typcategory = 'A' AS is_array, d.typdefault IS NOT NULL AS has_default,
		format('OPERATOR(%I.=)', CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_operator o WHERE o.oprname = '='
			AND o.oprleft = t.oid AND o.oprright = t.oid AND o.oprnamespace = n.oid) THEN n.nspname ELSE 'pg_catalog' END) AS equals
	FROM resolved r JOIN pg_catalog.pg_type t ON t.oid = r.base JOIN pg_catalog.pg_type d ON d.oid = r.declared
	JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace WHERE r.under = 0
)
SELECT a.attrelid, a.attname, a.attnum, format_type(a.atttypid, a.atttypmod), a.atttypid, t.base, t.base_oid, t.is_enum, t.domain, t.is_array,
	t.equals, coalesce(l.collname, ''), a.attnotnull, a.atthasdef OR a.attidentity <> '' OR t.has_default,
	a.attgenerated <> '', a.attgenerated = 'v', a.attidentity = 'a'
FROM pg_catalog.pg_attribute a JOIN types t ON t.declared = a.atttypid
LEFT JOIN pg_catalog.pg_collation l ON l.oid = a.attcollation
WHERE a.attrelid = ANY ($1) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attrelid, a.attnum`

const indexesSQL = `
SELECT i.indrelid,
	ARRAY(SELECT a.attname::text FROM unnest(i.indkey::int2[]) WITH ORDINALITY k(number, place)
		JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.number
		WHERE k.place <= i.indnkeyatts ORDER BY k.place),
	i.indisunique AND i.indimmediate, m.amname = 'btree',
	i.indimmediate AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident ELSE false END
FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indrelid
JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid JOIN pg_catalog.pg_am m ON m.oid = x.relam
WHERE i.indrelid = ANY ($1) AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
ORDER BY i.indrelid, i.indisprimary DESC, i.indexrelid`

// Tables returns every table of the user's, sorted by name.
func Tables(ctx context.Context, db pg.Querier) ([]*Table, error) {
	return readTables(ctx, db, fmt.Sprintf(tablesSQL, UserRelationSQL))
}

// TablesWithOIDs returns those of the tables that still exist.
func TablesWithOIDs(ctx context.Context, db pg.Querier, oids []uint32) ([]*Table, error) {
	return readTables(ctx, db, fmt.Sprintf(tablesSQL, "c.oid = ANY ($1)"), oids)
}

// TablesNamed returns those of the named tables that exist.
func TablesNamed(ctx context.Context, db pg.Querier, names []pg.Name) ([]*Table, error) {
	schemas, tables := make([]string, len(names)), make([]string, len(names))
	for i, name := range names {
		schemas[i], tables[i] = name.Schema, name.Name
	}
	const named = "(n.nspname, c.relname) IN (SELECT * FROM unnest($1::name[], $2::name[]))"
	return readTables(ctx, db, fmt.Sprintf(tablesSQL, named), schemas, tables)
}

func readTables(ctx context.Context, db pg.Querier, sql string, arguments ...any) ([]*Table, error) {
	tables, err := pg.Collect(ctx, db, func(row pgx.CollectableRow) (*Table, error) {
		var t Table
		return &t, row.Scan(&t.OID, &t.Name.Schema, &t.Name.Name, &t.Owner, &t.Partitioned, &t.Unlogged, &t.Ancestors, &t.Bytes,
			&t.FullIdentity, &t.ReactsToReplicas, &t.ForcesRowSecurity, &t.HidesRows, &t.Owned, &t.Readable, &t.Writable)
	}, sql, arguments...)
	if err != nil {
		return nil, fmt.Errorf("read tables: %w", err)
	}
	oids := make([]uint32, len(tables))
	for i, table := range tables {
		oids[i] = table.OID
	}
	index := ByOID(tables)
	if err := errors.Join(readColumns(ctx, db, oids, index), readIndexes(ctx, db, oids, index)); err != nil {
		return nil, fmt.Errorf("read columns and indexes: %w", err)
	}
	return tables, nil
}

func readColumns(ctx context.Context, db pg.Querier, oids []uint32, tables map[uint32]*Table) error {
	var (
		oid uint32
		c   Column
	)
	rows, _ := db.Query(ctx, columnsSQL, oids)
	_, err := pgx.ForEachRow(rows, []any{
		&oid, &c.Name, &c.Number, &c.Type, &c.TypeOID, &c.BaseType, &c.BaseOID, &c.Enum, &c.Domain, &c.Array, &c.Equals,
		&c.Collation, &c.NotNull, &c.HasDefault, &c.Generated, &c.Virtual, &c.IdentityAlways,
	}, func() error {
		tables[oid].Columns = append(tables[oid].Columns, c)
		return nil
	})
	return err
}

func readIndexes(ctx context.Context, db pg.Querier, oids []uint32, tables map[uint32]*Table) error {
	var (
		oid             uint32
		index           Index
		btree, identity bool
	)
	rows, _ := db.Query(ctx, indexesSQL, oids)
	_, err := pgx.ForEachRow(rows, []any{&oid, &index.Columns, &index.Unique, &btree, &identity}, func() error {
		if identity {
			tables[oid].Key = index.Columns
		}
		if btree {
			tables[oid].Indexes = append(tables[oid].Indexes, index)
		}
		index = Index{}
		return nil
	})
	return err
}
