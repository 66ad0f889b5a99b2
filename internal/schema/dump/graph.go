package dump

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// Address is an object in a database's catalog.
type Address = schema.Address

// Relation is the address of a table or a sequence.
func Relation(oid uint32) Address { return schema.Relation(oid) }

// graph is pg_depend. A dump knows only the dependencies among its own entries; this knows them all.
type graph struct {
	needs, neededBy map[Address][]Address
	// parts and whole relate an object to the one whose statement makes it, unless pg_dump gives it an entry of its own:
	// a row type, a default or a check to its table, a rule to its view. A member has its extension as its whole, but is no part.
	parts map[Address][]Address
	whole map[Address]Address
	// home leads towards the relation with which an object is dumped.
	home      map[Address]Address
	relations map[uint32]*relation
}

// dependenciesSQL gives each dependency one of these natures: internal, a member of an extension, part of the statement,
// at home in a relation, or normal. A constraint trigger is not at home in the table that it only refers to.
const dependenciesSQL = `
SELECT classid, objid, refclassid, refobjid, CASE
	WHEN deptype IN ('i', 'e') THEN deptype::text
	WHEN deptype <> 'a' THEN 'n'
	WHEN classid IN ('pg_attrdef'::regclass, 'pg_amop'::regclass, 'pg_amproc'::regclass)
		THEN CASE WHEN refclassid IN ('pg_class'::regclass, 'pg_opfamily'::regclass) THEN 'p' ELSE 'n' END
	WHEN classid = 'pg_constraint'::regclass AND (SELECT contype IN ('c', 'n') FROM pg_constraint WHERE oid = objid) THEN 'p'
	WHEN classid = 'pg_trigger'::regclass AND (SELECT tgrelid <> refobjid FROM pg_trigger WHERE oid = objid) THEN 'n'
	WHEN refclassid = 'pg_class'::regclass THEN 'h'
	ELSE 'n' END
FROM pg_depend WHERE objid >= 16384 AND (refobjid >= 16384 OR refclassid = 'pg_namespace'::regclass)
	AND (refclassid, refobjid) <> (classid, objid)`

// readGraph reads the dependencies of the objects for which known holds. It locks none of them.
func readGraph(ctx context.Context, db pg.Querier, known func(Address) bool) (*graph, error) {
	g := &graph{
		needs: map[Address][]Address{}, neededBy: map[Address][]Address{},
		parts: map[Address][]Address{}, whole: map[Address]Address{}, home: map[Address]Address{},
	}
	var (
		object, needed Address
		nature         string
	)
	rows, _ := db.Query(ctx, dependenciesSQL)
	_, err := pgx.ForEachRow(rows, []any{&object.Class, &object.OID, &needed.Class, &needed.OID, &nature}, func() error {
		if known(object) {
			g.add(object, needed, nature)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read dependencies: %w", err)
	}
	g.relations, err = readRelations(ctx, db)
	return g, err
}

func (g *graph) add(object, needed Address, nature string) {
	if !slices.Contains(g.needs[object], needed) {
		g.needs[object] = append(g.needs[object], needed)
		g.neededBy[needed] = append(g.neededBy[needed], object)
	}
	if nature == "n" {
		return
	}
	if nature != "e" {
		g.home[object] = needed
	}
	if nature == "h" || g.whole[object] == needed {
		return
	}
	g.whole[object] = needed
	if nature != "e" {
		g.parts[needed] = append(g.parts[needed], object)
	}
}

// relationAt returns nil for anything but a table, view or sequence.
func (g *graph) relationAt(address Address) *relation {
	if address.Class != schema.PGClass {
		return nil
	}
	return g.relations[address.OID]
}

// unitOf returns the relation that an object is, or is dumped with, or else nonRelations.
func (g *graph) unitOf(address Address) uint32 {
	for found := true; found; address, found = g.home[address] {
		r := g.relationAt(address)
		if r != nil && r.users {
			return r.oid
		}
		if r != nil {
			break
		}
	}
	return nonRelations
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
		r := g.relationAt(g.outermost(address, func(a Address) bool { return a.Class != schema.PGType }))
		if r != nil && r.isTable() {
			tables = append(tables, r.oid)
		}
	}
	return tables
}

// lockers returns the relations whose dump locks one: itself, its children, and those with a rule or a policy that reads it.
func (g *graph) lockers(oid uint32) []uint32 {
	lockers := []uint32{oid}
	for _, other := range g.neededBy[Relation(oid)] {
		if other.Class == pgRewrite || other.Class == pgPolicy || g.relationAt(other) != nil {
			lockers = append(lockers, g.unitOf(other))
		}
	}
	return slices.DeleteFunc(lockers, func(unit uint32) bool { return unit == nonRelations })
}

// reach returns the objects to which next leads from some, directly or not. One of those is among them only if it is led to.
func reach(from []Address, next func(Address) []Address) map[Address]bool {
	reached := map[Address]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		for _, address := range next(queue[0]) {
			if !reached[address] {
				reached[address] = true
				queue = append(queue, address)
			}
		}
	}
	return reached
}
