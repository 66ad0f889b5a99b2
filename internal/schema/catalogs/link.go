package catalogs

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

const existingSQL = `SELECT tableoid, oid FROM pg_catalog.pg_namespace UNION ALL SELECT tableoid, oid FROM pg_catalog.pg_type
	UNION ALL SELECT tableoid, oid FROM pg_catalog.pg_class UNION ALL SELECT tableoid, oid FROM pg_catalog.pg_proc WHERE oid >= 16384
	UNION ALL SELECT tableoid, oid FROM pg_catalog.pg_attrdef UNION ALL SELECT tableoid, oid FROM pg_catalog.pg_constraint
	UNION ALL SELECT tableoid, oid FROM pg_catalog.pg_trigger UNION ALL SELECT tableoid, oid FROM pg_catalog.pg_policy`

// dependenciesSQL leaves out the copies that a foreign key has for each partition.
const dependenciesSQL = `SELECT DISTINCT classid, objid, refclassid, refobjid,
		deptype = 'i' OR (deptype = 'a' AND (classid = 'pg_catalog.pg_attrdef'::regclass OR contype IS NOT DISTINCT FROM 'c'))
	FROM pg_catalog.pg_depend LEFT JOIN pg_catalog.pg_constraint k ON k.tableoid = classid AND k.oid = objid
	WHERE objid >= 16384 AND deptype IN ('n', 'a', 'i', 'P') AND (classid, objid) <> (refclassid, refobjid)
		AND (contype = 'f' AND conparentid <> 0) IS NOT TRUE
	ORDER BY 1, 2, 3, 4`

type dependency struct {
	Class, OID, NeededClass, NeededOID uint32
	// Part says that the needed object's statement makes this one too, unless it has an entry of its own.
	Part bool
}

func (d dependency) user() schema.Address { return schema.Address{Class: d.Class, OID: d.OID} }

func (d dependency) needed() schema.Address {
	return schema.Address{Class: d.NeededClass, OID: d.NeededOID}
}

// directory finds the entry that makes an object.
type directory struct {
	entries map[schema.Address]*schema.Entry
	wholes  map[schema.Address]schema.Address
}

// longestChain leads from an array to a multirange or a row type, and on to the range or the relation.
const longestChain = 4

func (d directory) maker(address schema.Address) *schema.Entry {
	for range longestChain {
		if entry := d.entries[address]; entry != nil {
			return entry
		}
		address = d.wholes[address]
	}
	return nil
}

// link tells each entry what it needs, and returns them all in an order in which they can be made.
func link(ctx context.Context, conn *pgx.Conn, all []*found) ([]*schema.Entry, error) {
	dependencies, err := pg.Collect(ctx, conn, pgx.RowToStructByPos[dependency], dependenciesSQL)
	if err != nil {
		return nil, err
	}
	if all, err = stillThere(ctx, conn, all); err != nil {
		return nil, err
	}
	known := directory{entries: map[schema.Address]*schema.Entry{}, wholes: map[schema.Address]schema.Address{}}
	for _, f := range all {
		if f.Address == f.home {
			known.entries[f.Address] = &f.Entry
		}
	}
	// Such a part is of something that is newer than its kind's query, or that is not covered.
	all = slices.DeleteFunc(all, func(f *found) bool { return known.entries[f.home] == nil && f.Schema != "" })
	for _, f := range all {
		if f.Address.Class != 0 {
			known.entries[f.Address] = &f.Entry
		}
	}
	for _, d := range dependencies {
		if d.Part {
			known.wholes[d.user()] = d.needed()
		}
	}
	for _, f := range all {
		f.linkToHome(known)
	}
	for _, d := range dependencies {
		need(known.maker(d.user()), known.maker(d.needed()))
	}
	return inOrder(all), nil
}

// stillThere leaves out the objects that were dropped after they were found, which print without a name or a definition.
func stillThere(ctx context.Context, conn *pgx.Conn, all []*found) ([]*found, error) {
	addresses, err := pg.Collect(ctx, conn, pgx.RowToStructByPos[schema.Address], existingSQL)
	if err != nil {
		return nil, err
	}
	exists := map[schema.Address]bool{{}: true}
	for _, address := range addresses {
		exists[address] = true
	}
	return slices.DeleteFunc(all, func(f *found) bool { return !exists[f.Address] || !exists[f.home] }), nil
}

func (f *found) linkToHome(known directory) {
	home := known.entries[f.home]
	need(&f.Entry, home)
	if f.home.Class == schema.PGClass && f.home != f.Address {
		f.Relation = home
	}
	for _, relation := range f.relations {
		need(&f.Entry, known.maker(schema.Relation(relation)))
	}
}

func need(user, needed *schema.Entry) {
	if user != nil && needed != nil && user != needed && !slices.Contains(user.Needs, needed) {
		user.Needs = append(user.Needs, needed)
	}
}

// inOrder puts each entry after those that it needs. It forgets a need that would close a cycle, as that
// of a table does whose default calls a function that reads it.
func inOrder(all []*found) (sorted []*schema.Entry) {
	placed := map[*schema.Entry]bool{}
	var place func(*schema.Entry) bool
	place = func(entry *schema.Entry) bool {
		if done, begun := placed[entry]; begun {
			return done
		}
		placed[entry] = false
		entry.Needs = slices.DeleteFunc(entry.Needs, func(needed *schema.Entry) bool { return !place(needed) })
		placed[entry], sorted = true, append(sorted, entry)
		return true
	}
	// A foreign key also needs the partitions of its key to be attached, which pg_depend does not say.
	for _, foreignKeys := range []bool{false, true} {
		for _, f := range all {
			if (f.Kind == schema.KindForeignKey) == foreignKeys {
				place(&f.Entry)
			}
		}
	}
	return sorted
}
