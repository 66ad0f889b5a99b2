package drift

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

//go:embed catalog.sql
var catalogSQL string

// With these, names print alike whatever the path is and whichever words a version reserves.
const settingsSQL = `SELECT pg_catalog.set_config('search_path', 'pg_catalog', true),
	pg_catalog.set_config('quote_all_identifiers', 'on', true), pg_catalog.set_config('TimeZone', 'UTC', true);`

// objectsSQL keeps the user's objects among those of one query, and turns each into JSON.
const objectsSQL = `
SELECT to_jsonb(o) - 'class' - 'acl' || jsonb_build_object('class', class::bigint, 'oid', id::bigint)%s
FROM (%s
) AS o JOIN pg_namespace n ON n.oid = o.namespace
WHERE n.nspname NOT IN ('information_schema', 'pgratchet') AND n.nspname !~ '^pg_'
	AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = homeclass AND objid = home AND objsubid = 0
		AND (deptype = 'e' OR (deptype = 'i' AND classid = 'pg_proc'::regclass)))
ORDER BY id, name`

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

func read(ctx context.Context, conn *pgx.Conn) (*database, error) {
	db := &database{major: pg.Major(conn), byKey: map[key]*object{}, parts: map[string][]*object{}}
	// Each query is a transaction of its own, so the locks that printing takes do not add up.
	for query := range strings.SplitSeq(catalogSQL, "\n\n") {
		access := ""
		if strings.Contains(query, " AS acl") {
			access = accessSQL
		}
		results, err := conn.PgConn().Exec(ctx, settingsSQL+fmt.Sprintf(objectsSQL, access, query)).ReadAll()
		if err != nil {
			return nil, err
		}
		for _, row := range results[len(results)-1].Rows {
			o := &object{}
			if err := json.Unmarshal(row[0], o); err != nil {
				return nil, err
			}
			db.objects, db.byKey[o.key()] = append(db.objects, o), o
			db.parts[o.Relation] = append(db.parts[o.Relation], o)
		}
	}
	return db, db.link(ctx, conn)
}

// link tells each object what it needs, and whether it is needed.
func (db *database) link(ctx context.Context, conn *pgx.Conn) error {
	at := map[address]*object{}
	for _, o := range db.objects {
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
