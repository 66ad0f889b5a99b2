package catalog

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// SentTable is a source table as it is replicated.
type SentTable struct {
	*Table
	// Sent are the columns that reach the target.
	Sent      []string
	RowFilter string
	// Published says that RowFilter is a publication's.
	Published bool
	Narrowing Narrowing
	// Edits says that updates or deletes are streamed, and Everything that all operations are.
	Edits, Everything bool
	// Keyless says that it, or a partition it stands for, has no usable replica identity.
	Keyless bool
}

// Published describes those of the publications' tables that have the given OIDs.
func Published(ctx context.Context, source *pgx.Conn, publications []string, oids []uint32) (map[uint32]*SentTable, error) {
	tables, err := TablesWithOIDs(ctx, source, oids)
	if err != nil {
		return nil, err
	}
	members, err := Members(ctx, source, publications, oidsOf(tables))
	if err != nil {
		return nil, err
	}
	byOID := ByOID(tables)
	published := map[uint32]*SentTable{}
	for _, member := range members {
		if table := byOID[member.OID]; table != nil {
			published[member.OID] = describe(table, member, pg.Major(source))
		}
	}
	return published, nil
}

func describe(table *Table, member Member, major int) *SentTable {
	described := &SentTable{Table: table, RowFilter: member.RowFilter, Published: member.Published, Edits: member.Edits, Everything: member.Everything}
	for _, column := range table.Columns {
		if Sends(member, column, major) {
			described.Sent = append(described.Sent, column.Name)
		}
	}
	return described
}

// Sends reports whether the stream carries a column of a published table.
func Sends(member Member, column Column, major int) bool {
	return (member.Columns == nil || slices.Contains(member.Columns, column.Name)) && sendable(column, major)
}

// sendable reports whether a source of that version can stream the column at all.
func sendable(column Column, major int) bool {
	return !column.Generated || (major >= 18 && !column.Virtual)
}

// Whole describes a table with all its rows, and all the columns that could be streamed.
func Whole(table *Table, major int) *SentTable {
	return describe(table, Member{Edits: true, Everything: true}, major)
}

// Stored describes a table with all its rows, and the columns that are not generated.
func Stored(table *Table) *SentTable {
	described := &SentTable{Table: table}
	for _, column := range table.Columns {
		if !column.Generated {
			described.Sent = append(described.Sent, column.Name)
		}
	}
	return described
}
