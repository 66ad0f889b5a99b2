package dump

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// The OIDs of some catalogs, which are the same in every version.
const (
	pgType      = 1247
	pgClass     = 1259
	pgExtension = 3079
)

// Address is an object in the source's catalog.
type Address = schema.Address

// Relation is the address of a table or a sequence.
func Relation(oid uint32) Address { return Address{Class: pgClass, OID: oid} }

// graph is a part of pg_depend. A dump knows only the dependencies among its own entries; this knows the others.
type graph struct {
	needs map[Address][]Address
	// parts and whole relate an object to the one whose statement makes it, unless pg_dump gives it an entry
	// of its own: a row type, a default or a check to its table, a rule to its view, a member to its extension.
	parts map[Address][]Address
	whole map[Address]Address
	// relations holds all that are named above.
	relations map[uint32]*relation
}

// dependenciesSQL walks from some objects to their parts and to what those need. It stops at any other
// table or view, so its cost follows the objects and not the schema.
const dependenciesSQL = `
WITH RECURSIVE reached(class, oid) AS (
	SELECT * FROM unnest($1::oid[], $2::oid[])
	UNION
	SELECT next.class, next.oid FROM reached r, LATERAL (
		SELECT refclassid, refobjid FROM pg_depend WHERE classid = r.class AND objid = r.oid
		UNION ALL
		SELECT classid, objid FROM pg_depend WHERE refclassid = r.class AND refobjid = r.oid AND deptype IN ('a', 'i')
			AND r.class IN ('pg_class'::regclass, 'pg_type'::regclass) AND classid <> 'pg_publication_rel'::regclass
		OFFSET 0
	) AS next(class, oid)
	WHERE next.oid >= 16384 AND (next.class <> 'pg_class'::regclass OR (SELECT relkind IN ('i', 'I', 'S', 'c') FROM pg_class WHERE oid = next.oid))
)
SELECT r.class, r.oid, d.refclassid, d.refobjid, d.deptype IN ('i', 'e') OR (d.deptype = 'a' AND (r.class = 'pg_attrdef'::regclass
	OR (r.class = 'pg_constraint'::regclass AND (SELECT contype = 'c' FROM pg_constraint WHERE oid = r.oid)) IS TRUE))
FROM reached r, LATERAL (SELECT DISTINCT refclassid, refobjid, deptype FROM pg_depend WHERE classid = r.class AND objid = r.oid) d
WHERE d.refobjid >= 16384 AND (d.refclassid, d.refobjid) <> (r.class, r.oid)`

// columnsOf turns addresses into the arguments of unnest.
func columnsOf(addresses []Address) (classes, oids []uint32) {
	for _, address := range addresses {
		classes, oids = append(classes, address.Class), append(oids, address.OID)
	}
	return classes, oids
}

// readGraph reads what some objects consist of and need. It locks none of them.
func readGraph(ctx context.Context, source pg.Querier, roots []Address) (*graph, error) {
	g := &graph{needs: map[Address][]Address{}, parts: map[Address][]Address{}, whole: map[Address]Address{}, relations: map[uint32]*relation{}}
	var (
		object, needed Address
		isPart         bool
		named          = slices.Clone(roots)
	)
	classes, oids := columnsOf(roots)
	rows, _ := source.Query(ctx, dependenciesSQL, classes, oids)
	_, err := pgx.ForEachRow(rows, []any{&object.Class, &object.OID, &needed.Class, &needed.OID, &isPart}, func() error {
		g.needs[object] = append(g.needs[object], needed)
		if isPart {
			g.whole[object] = needed
			g.parts[needed] = append(g.parts[needed], object)
		}
		named = append(named, object, needed)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read dependencies: %w", err)
	}
	var relationOIDs []uint32
	for address := range setOf(named) {
		if address.Class == pgClass {
			relationOIDs = append(relationOIDs, address.OID)
		}
	}
	relations, err := relationsWithOIDs(ctx, source, relationOIDs)
	for _, r := range relations {
		g.relations[r.oid] = r
		if r.extension != 0 {
			g.whole[Relation(r.oid)] = Address{Class: pgExtension, OID: r.extension}
		}
	}
	return g, err
}

// relationAt returns nil for anything but a table, view or sequence.
func (g *graph) relationAt(address Address) *relation {
	if address.Class != pgClass {
		return nil
	}
	return g.relations[address.OID]
}

// outermost goes from a part to its whole, and so on, until it meets an object for which stop holds.
func (g *graph) outermost(address Address, stop func(Address) bool) Address {
	for !stop(address) {
		whole, isPart := g.whole[address]
		if !isPart {
			break
		}
		address = whole
	}
	return address
}

// needsWithParts returns what an object's statement needs, given which of its parts have statements of their own.
func (g *graph) needsWithParts(address Address, separate func(Address) bool) []Address {
	needs := slices.Clone(g.needs[address])
	for _, part := range g.parts[address] {
		if !separate(part) {
			needs = append(needs, g.needsWithParts(part, separate)...)
		}
	}
	return needs
}

// tablesAmong returns the tables among some objects, and those whose row types are among them.
func (g *graph) tablesAmong(addresses []Address) (tables []uint32) {
	for _, address := range addresses {
		r := g.relationAt(g.outermost(address, func(a Address) bool { return a.Class != pgType }))
		if r != nil && r.isTable() {
			tables = append(tables, r.oid)
		}
	}
	return tables
}

// droppedAmong returns those of the objects that no longer exist.
func droppedAmong(ctx context.Context, source pg.Querier, addresses []Address) (map[Address]bool, error) {
	classes, oids := columnsOf(addresses)
	dropped, err := pg.Collect(ctx, source, pgx.RowToStructByPos[Address],
		"SELECT class, oid FROM unnest($1::oid[], $2::oid[]) AS a(class, oid) WHERE (pg_identify_object(class, oid, 0)).identity IS NULL", classes, oids)
	return setOf(dropped), err
}
