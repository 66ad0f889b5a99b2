package catalog

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// identified reports whether the stream can say which row of the table an update or delete means.
func identified(table *Table, major int) bool {
	if table.FullIdentity {
		return !table.hasVirtual()
	}
	return len(table.Key) > 0 && !slices.ContainsFunc(table.Key, func(name string) bool { return !sendable(*table.Column(name), major) })
}

// findKeyless returns the tables whose updates and deletes cannot be streamed. A partitioned table goes by its leaves, since
// it is their identities that are logged. Until it has one, its own shows what they are likely to inherit.
func findKeyless(tables []*Table, major int) map[uint32]bool {
	keyless := map[uint32]bool{}
	for _, table := range tables {
		if !table.Partitioned {
			for _, oid := range append([]uint32{table.OID}, table.Ancestors...) {
				keyless[oid] = keyless[oid] || !identified(table, major)
			}
		}
	}
	for _, table := range tables {
		if _, decided := keyless[table.OID]; !decided {
			keyless[table.OID] = !identified(table, major)
		}
	}
	return keyless
}

// hasVirtual holds for a table on which PostgreSQL 18 refuses UPDATE and DELETE, if it is published with REPLICA IDENTITY FULL.
func (t *Table) hasVirtual() bool {
	return slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Virtual })
}

// IdentitySQL returns the statement that gives a table the best replica identity that it can have as it is, or "" if there is none.
func IdentitySQL(table *Table, major int) string {
	unfit := func(name string) bool { return !table.Column(name).NeverNull || !sendable(*table.Column(name), major) }
	var best *Index
	for i, index := range table.Indexes {
		// A primary key comes first.
		if index.Unique && !slices.ContainsFunc(index.Columns, unfit) && (best == nil || (!best.Primary && len(index.Columns) < len(best.Columns))) {
			best = &table.Indexes[i]
		}
	}
	alter := "ALTER TABLE " + table.Name.Quoted() + " REPLICA IDENTITY "
	switch {
	case best != nil && best.Primary:
		return alter + "DEFAULT"
	case best != nil:
		return alter + "USING INDEX " + pg.Ident(best.Name)
	case table.hasVirtual():
		return ""
	}
	return alter + "FULL"
}

// NeedsKey is the fix for a table for which IdentitySQL has nothing.
const NeedsKey = "give it a primary key as its replica identity: with a virtual generated column, REPLICA IDENTITY FULL will not do"

// Unidentified returns the tables that make one keyless: itself, or some of its partitions.
func (i *Inventory) Unidentified(table *Table, major int) (tables []*Table) {
	tables = slices.DeleteFunc(i.leavesOf(table), func(leaf *Table) bool { return identified(leaf, major) })
	if len(tables) == 0 && !identified(table, major) {
		tables = append(tables, table)
	}
	return tables
}
