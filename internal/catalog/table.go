package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Table is an ordinary or a partitioned table.
type Table struct {
	OID         uint32
	Name        pg.Name
	Owner       string
	Partitioned bool
	Unlogged    bool
	// Typed says that it takes its columns from a composite type.
	Typed bool
	// Ancestors are the partitioned tables above a partition, nearest first.
	Ancestors []uint32
	// Bytes is the planner's estimate, partitions and TOAST included.
	Bytes int64
	// FullIdentity is REPLICA IDENTITY FULL.
	FullIdentity bool
	// Key holds the columns of the replica identity index, if there is one.
	Key     []string
	Columns []Column
	// Indexes are the valid B-tree indexes on plain columns that cover every row.
	Indexes []Index
	// ReactsToReplicas is set when a trigger or rule, here or on a partition, fires for replicated writes.
	ReactsToReplicas bool
	// Computes is set when an index, a statistics object or a partition key, here or on a partition, has an expression.
	// Planning any query on the table then reads the SQL functions that this calls.
	Computes bool
	// MayBeUnvalidated says that it, a partition or some domain has a check or a NOT NULL that is NOT VALID.
	MayBeUnvalidated bool
	// ForcesRowSecurity applies policies to the owner too; HidesRows says that they apply to this role.
	ForcesRowSecurity, HidesRows bool
	// What the connected role is or may do.
	Owned, Readable, Writable bool
}

// Column is one live column of a table.
type Column struct {
	Name   string
	Number int16
	// Type is the declared type, with its modifier, as SQL.
	Type    string
	TypeOID uint32
	// BaseType has no modifier and no domain. A cast to it never truncates, so assigning
	// the result still checks the length.
	BaseType string
	BaseOID  uint32
	// StoredType is BaseType with the modifier that its values have.
	StoredType string
	// CastFromText says that a cast from text to BaseType would call a function of the user's, and not the type's input.
	CastFromText bool
	// LooseDomain says that rows may break a constraint of its domain, since that is NOT VALID.
	LooseDomain bool
	Enum        bool
	Domain      bool
	Array       bool
	// Equals is the equality operator for BaseType, as SQL that works on any search path.
	Equals    string
	Collation string
	// NeverNull is NotNull, unless that is NOT VALID.
	NotNull, NeverNull bool
	// HasDefault is set when an INSERT may leave the column out and still get a value.
	HasDefault     bool
	Generated      bool
	Virtual        bool
	IdentityAlways bool
}

// Index is an index that can find rows by equality on its columns.
type Index struct {
	Name    string
	Primary bool
	Columns []string
	// Unique is false for a deferrable constraint, which a replica does not enforce.
	Unique bool
	// OwnOrder says that it has another collation than its column, or a special operator class of the user's, so that a plain = may not use it.
	OwnOrder bool
}

// Column returns the named column, or nil.
func (t *Table) Column(name string) *Column {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// Only names the table in SQL so that inheritance children are left out but partitions are not.
func (t *Table) Only() string {
	if t.Partitioned {
		return t.Name.Quoted()
	}
	return "ONLY " + t.Name.Quoted()
}

// SameTypesSQL returns two statements: one that keeps the columns' types from changing until the transaction
// ends, and one that then has a row for each that is as it was read. Binary COPY cannot tell types apart.
func (t *Table) SameTypesSQL(columns []string) (lock, same string) {
	return "LOCK TABLE ONLY " + t.Name.Quoted() + " IN ROW EXCLUSIVE MODE",
		fmt.Sprintf("SELECT FROM pg_catalog.pg_attribute WHERE attrelid = pg_catalog.to_regclass(%s) AND (attname, atttypid) IN (VALUES %s)",
			pg.Literal(t.Name.Quoted()), pg.List(columns, func(name string) string {
				return fmt.Sprintf("(%s::pg_catalog.name, '%d'::pg_catalog.oid)", pg.Literal(name), t.Column(name).TypeOID)
			}))
}

// IndexWithin returns the best index whose columns are all among the given ones, or nil.
func (t *Table) IndexWithin(columns []string) *Index {
	var best *Index
	for i := range t.Indexes {
		index := &t.Indexes[i]
		outside := slices.ContainsFunc(index.Columns, func(name string) bool { return !slices.Contains(columns, name) })
		if !outside && (best == nil || (index.Unique && !best.Unique)) {
			best = index
		}
	}
	return best
}

// KeyWithin returns some of the given columns that are together unique and never NULL,
// preferably the replica identity, or nil.
func (t *Table) KeyWithin(columns []string) []string {
	unfit := func(name string) bool { return !slices.Contains(columns, name) || !t.Column(name).NeverNull }
	for _, index := range append([]Index{{Columns: t.Key, Unique: len(t.Key) > 0}}, t.Indexes...) {
		if index.Unique && !slices.ContainsFunc(index.Columns, unfit) {
			return index.Columns
		}
	}
	return nil
}

// Of returns the column of a table alias as a value of BaseType: a domain over an enum has no operators.
func (c *Column) Of(alias string) string {
	reference := alias + "." + pg.Ident(c.Name)
	if c.Domain {
		return reference + "::" + c.BaseType
	}
	return reference
}

// ByName indexes tables by their names.
func ByName(tables []*Table) map[pg.Name]*Table {
	index := make(map[pg.Name]*Table, len(tables))
	for _, table := range tables {
		index[table.Name] = table
	}
	return index
}

// ByOID indexes tables by their OIDs.
func ByOID(tables []*Table) map[uint32]*Table {
	index := make(map[uint32]*Table, len(tables))
	for _, table := range tables {
		index[table.OID] = table
	}
	return index
}

// Reading runs work, which queries the table, so that the functions of its expressions find what they name.
// A query that prints values needs the condition of [Table.Pinning] too.
func (t *Table) Reading(ctx context.Context, conn *pgx.Conn, work func() error) error {
	if !t.Computes {
		return work()
	}
	return pg.UnderOwnPath(ctx, conn, work)
}

// Pinning returns the condition with which a query under Reading prints as on any other connection, or "" if it needs none.
func (t *Table) Pinning() string {
	if !t.Computes {
		return ""
	}
	return pg.PinsPathSQL
}
