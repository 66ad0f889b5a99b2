package compare

import (
	"context"
	"errors"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// Defaults of [Options].
const (
	DefaultJobs    = 4
	DefaultMaxRows = 100
)

// Options says what [Databases] compares, and how. The zero value compares everything.
type Options struct {
	// Include and Exclude are patterns such as "public.order_*". One that matches nothing is an error.
	Include, Exclude []string
	// ExcludeObjects leaves other objects out of the schema, with whatever needs them. Each is a kind
	// and a pattern, such as "index *" or "event trigger audit".
	ExcludeObjects []string
	// Where compares only the rows that meet a condition, on both sides. Each is a pattern, a colon and SQL,
	// such as "orders: tenant = 7". Those that match one table all apply.
	Where []string
	// ExcludeColumns are not compared, and need not exist on the target. Each is a pattern such as "orders.note" or "*.updated_at".
	// What is said of a table in these two holds for its partitions and children.
	ExcludeColumns []string
	// SourceSchema and TargetSchema compare just one schema with one of another name, in the same database or not.
	// Patterns and the names of tables and sequences are the source's. Give both or neither.
	SourceSchema, TargetSchema string
	// Strict also counts a sequence that is ahead, and any table, column, sequence or other object that only the target has.
	Strict bool
	// Only, if not nil, names exactly the tables and sequences to compare. It may be empty.
	Only []Name
	// Publications compares tables as these publications send them: with their row filters and
	// column lists, and partitions through their root where they say so.
	Publications []string

	// SourceSnapshot and TargetSnapshot are exported snapshots to read under. By default each side
	// takes one of its own, which all jobs share.
	SourceSnapshot, TargetSnapshot string
	// Settle, if set, is called after the source's sequences are read and before the target's are,
	// so that a caller who replicates can let the target catch up.
	Settle func(context.Context) error
	// Progress, if set, is told how many bytes of the source's tables have been read, one call at
	// a time. It starts again from zero for tables that have to be compared again.
	Progress func(done, total int64)
	// Compared, if set, is given each table as soon as its outcome is known, one call at a time, unless
	// it is stale. A caller whose snapshot may end can so keep what was done before the error.
	Compared func(Table)

	// NoWait makes it an error that a table is locked on the source, or that another session needs a
	// lock on one that is being read. By default the read gives way, and is repeated.
	NoWait bool
	// Jobs is the number of statements that run at once on each side. The default is DefaultJobs.
	Jobs int
	// RowsPerSecond limits the rows read on each side, over all jobs. Zero is no limit.
	RowsPerSecond int
	// MaxRows is the number of differing rows listed per table. The default is DefaultMaxRows.
	// The counts in [Table] stay exact beyond it.
	MaxRows int
	// WholeRows gives missing and extra rows their [Row.Columns] too.
	WholeRows bool

	// NoRows and NoSchema leave out the tables' contents and the schema. NoOwner and NoACL leave
	// out just the owners and the grants.
	NoRows, NoSchema, NoOwner, NoACL bool
	// PGBin is the directory of a pg_dump that can read both sides. By default the best installed is found.
	// Without one the schemas are compared from the catalogs; see [Report.Uncompared].
	PGBin string
}

func (o Options) validate() error {
	_, selectionErr := catalog.NewSelection(o.Include, o.Exclude, nil)
	_, exclusionsErr := schema.ParseExclusions(o.ExcludeObjects)
	_, filterErr := o.filter().Parse()
	var schemasErr error
	if (o.SourceSchema == "") != (o.TargetSchema == "") {
		schemasErr = errors.New("the source's schema and the target's must both be named, or neither")
	}
	return invalid(errors.Join(selectionErr, exclusionsErr, filterErr, schemasErr))
}

func (o Options) schemas() catalog.SchemaPair {
	return catalog.SchemaPair{Source: o.SourceSchema, Target: o.TargetSchema}
}
