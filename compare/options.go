package compare

import "context"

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

	// NoRows and NoSchema leave out the tables' contents and the schema. NoOwner and NoACL leave
	// out just the owners and the grants.
	NoRows, NoSchema, NoOwner, NoACL bool
	// PGBin is the directory of a pg_dump that can read both sides. By default the best installed is found.
	// Without one the schemas are compared from the catalogs; see [Report.Uncompared].
	PGBin string
}
