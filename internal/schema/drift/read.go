package drift

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

//go:embed catalog.sql
var catalogSQL string

// With these, names print alike whatever the path is and whichever words a version reserves.
const settingsSQL = `SELECT pg_catalog.set_config('search_path', 'pg_catalog', true),
	pg_catalog.set_config('quote_all_identifiers', 'on', true), pg_catalog.set_config('TimeZone', 'UTC', true);`

// objectsSQL keeps the user's objects among those of one query. It takes what to select, the query, a condition and an order.
const objectsSQL = `
SELECT %s
FROM (%s
) AS o JOIN pg_namespace n ON n.oid = o.namespace
WHERE n.nspname NOT IN ('information_schema', 'pgratchet') AND n.nspname !~ '^pg_'
	AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = homeclass AND objid = home AND objsubid = 0
		AND (deptype = 'e' OR (deptype = 'i' AND classid = 'pg_proc'::regclass)))
	AND %s
ORDER BY %s`

const fieldsSQL = `to_jsonb(o) - 'class' - 'acl' || jsonb_build_object('class', class::bigint, 'oid', id::bigint)`

const accessSQL = ` || jsonb_build_object('owner', ownerid::regrole::text, 'grants', (
	SELECT jsonb_object_agg(grantee, privileges) FROM (
		SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
			array_agg(DISTINCT privilege_type || CASE WHEN is_grantable THEN '*' ELSE '' END)
		FROM aclexplode(CASE WHEN cardinality(acl) > 0 THEN acl END) WHERE grantee <> ownerid GROUP BY 1) AS g(grantee, privileges)))`

// dependenciesSQL lets a view stand for its rule, a relation for its row type, an element type for
// its array, and a constraint for its index.
const dependenciesSQL = `
WITH stands(class, oid, forclass, foroid) AS (
	SELECT tableoid, oid, 'pg_class'::regclass::oid, ev_class FROM pg_rewrite WHERE rulename = '_RETURN'
	UNION ALL
	SELECT t.tableoid, part, CASE WHEN c.relkind <> 'c' THEN c.tableoid ELSE t.tableoid END, CASE WHEN c.relkind <> 'c' THEN c.oid ELSE t.oid END
	FROM pg_type t LEFT JOIN pg_class c ON c.oid = t.typrelid, unnest(ARRAY[t.oid, t.typarray]) AS part WHERE t.typarray <> 0
	UNION ALL
	SELECT 'pg_class'::regclass::oid, conindid, tableoid, oid FROM pg_constraint WHERE contype IN ('p', 'u', 'x')
)
SELECT coalesce(a.forclass, classid), coalesce(a.foroid, objid), objsubid,
	coalesce(b.forclass, refclassid), coalesce(b.foroid, refobjid), refobjsubid, deptype = 'n'
FROM pg_depend LEFT JOIN stands a ON a.class = classid AND a.oid = objid LEFT JOIN stands b ON b.class = refclassid AND b.oid = refobjid
WHERE objid >= 16384 AND deptype IN ('n', 'a', 'i') ORDER BY 1, 2, 3, 4, 5, 6`

// database is one side's schema.
type database struct {
	major   int
	objects []*object
	byKey   map[key]*object
	// parts holds each relation's indexes, constraints, defaults and triggers.
	parts map[string][]*object
}

// printAttempts is how often an object is printed that fails as one does that is being dropped or replaced.
const printAttempts = 3

func read(ctx context.Context, conn *pgx.Conn) (*database, error) {
	db := &database{major: pg.Major(conn), byKey: map[key]*object{}, parts: map[string][]*object{}}
	for query := range strings.SplitSeq(catalogSQL, "\n\n") {
		rows, err := printKind(ctx, conn, query)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			o := &object{}
			if err := json.Unmarshal(row[0], o); err != nil {
				return nil, err
			}
			db.objects = append(db.objects, o)
		}
	}
	return db, nil
}

// printKind returns the objects of one query as JSON.
//
// Printing a view or a function's SQL body keeps its relations locked until the transaction ends, so each
// gets a transaction of its own. Other objects take one lock at a time, and are first tried all at once.
func printKind(ctx context.Context, conn *pgx.Conn, query string) ([][][]byte, error) {
	fields := fieldsSQL
	if strings.Contains(query, " AS acl") {
		fields += accessSQL
	}
	if !strings.Contains(query, "pg_get_viewdef") && !strings.Contains(query, "pg_get_functiondef") {
		rows, err := readRows(ctx, conn, fmt.Sprintf(objectsSQL, fields, query, "true", "id, name"))
		if !pg.Yielded(err) && !vanished(err) {
			return rows, err
		}
	}
	ids, err := readRows(ctx, conn, fmt.Sprintf(objectsSQL, "DISTINCT id", query, "true", "id"))
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	if _, err := readRows(ctx, conn, "PREPARE print(oid) AS "+fmt.Sprintf(objectsSQL, fields, query, "id = $1", "name")); err != nil {
		return nil, err
	}
	rows, err := printEach(ctx, conn, ids)
	deallocated := pg.Script(ctx, conn, "DEALLOCATE print")
	return rows, cmp.Or(err, deallocated)
}

func readRows(ctx context.Context, conn *pgx.Conn, sql string) ([][][]byte, error) {
	results, err := conn.PgConn().Exec(ctx, settingsSQL+sql).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}

// printEach runs the prepared statement for each OID, and returns the rows in that order.
func printEach(ctx context.Context, conn *pgx.Conn, ids [][][]byte) ([][][]byte, error) {
	printed := make(map[string][][][]byte, len(ids))
	queries := make([]string, len(ids))
	for i, id := range ids {
		queries[i] = "EXECUTE print(" + string(id[0]) + ")"
	}
	for attempt, pending := 1, queries; len(pending) > 0; attempt++ {
		var failed []string
		err := pg.ReadEach(ctx, conn, settingsSQL+"SET LOCAL plan_cache_mode = force_generic_plan", pending, func(i int, rows [][][]byte, err error) error {
			if vanished(err) && attempt < printAttempts {
				failed = append(failed, pending[i])
				return nil
			}
			printed[pending[i]] = rows
			return err
		})
		if err != nil {
			return nil, err
		}
		pending = failed
	}
	var rows [][][]byte
	for _, query := range queries {
		rows = append(rows, printed[query]...)
	}
	return rows, nil
}

// vanished reports whether printing may have failed because an object was dropped after the query had found it.
func vanished(err error) bool {
	return slices.Contains([]string{
		pgerrcode.InternalError, pgerrcode.UndefinedTable, pgerrcode.UndefinedColumn, pgerrcode.UndefinedObject, pgerrcode.UndefinedFunction,
	}, problem.Code(err))
}

const existingSQL = `SELECT tableoid, oid, 0 FROM pg_namespace UNION ALL SELECT tableoid, oid, 0 FROM pg_type
	UNION ALL SELECT tableoid, oid, 0 FROM pg_class UNION ALL SELECT tableoid, oid, 0 FROM pg_proc WHERE oid >= 16384
	UNION ALL SELECT tableoid, oid, 0 FROM pg_attrdef UNION ALL SELECT tableoid, oid, 0 FROM pg_constraint
	UNION ALL SELECT tableoid, oid, 0 FROM pg_trigger`

// forgetDropped leaves out the objects that were dropped after they were found, which print without a name or a definition.
func (db *database) forgetDropped(ctx context.Context, conn *pgx.Conn) error {
	addresses, err := pg.Collect(ctx, conn, pgx.RowToStructByPos[address], existingSQL)
	if err != nil {
		return err
	}
	exists := make(map[address]bool, len(addresses))
	for _, at := range addresses {
		exists[at] = true
	}
	db.objects = slices.DeleteFunc(db.objects, func(o *object) bool { return !exists[address{Class: o.Class, OID: o.OID}] })
	return nil
}

// link indexes the objects that still exist, and tells each what it needs and whether it is needed.
func (db *database) link(ctx context.Context, conn *pgx.Conn) error {
	if err := db.forgetDropped(ctx, conn); err != nil {
		return err
	}
	at := map[address]*object{}
	for _, o := range db.objects {
		db.byKey[o.key()] = o
		db.parts[o.Relation] = append(db.parts[o.Relation], o)
		if column := at[o.address]; column != nil {
			// NOT NULL and identity have no address but their column's.
			o.needs = append(o.needs, column)
		} else {
			at[o.address] = o
		}
	}
	var (
		from, to address
		blocks   bool
	)
	rows, _ := conn.Query(ctx, dependenciesSQL)
	_, err := pgx.ForEachRow(rows, []any{&from.Class, &from.OID, &from.Sub, &to.Class, &to.OID, &to.Sub, &blocks}, func() error {
		user, needed := at[from], at[to]
		if needed == nil {
			needed = at[address{Class: to.Class, OID: to.OID}]
		}
		if needed == nil || (from.Class == to.Class && from.OID == to.OID) {
			return nil
		}
		needed.inUse = needed.inUse || (blocks && (user == nil || user.Relation != needed.Name))
		if user != nil {
			user.needs = append(user.needs, needed)
		}
		return nil
	})
	return err
}

// relation returns the table, view or domain that o is part of, as this side has it.
func (db *database) relation(o *object) *object {
	for _, kind := range []string{kindTable, kindView, kindMatView, kindType} {
		if found := db.byKey[key{kind, o.Relation}]; found != nil {
			return found
		}
	}
	return nil
}
