package subscriber

// SchemaMode says who creates the target's schema.
type SchemaMode string

// The schema modes.
const (
	// SchemaAuto creates what the target lacks, with pg_dump.
	SchemaAuto SchemaMode = "auto"
	// SchemaNone uses the tables that are there, and never alters them.
	SchemaNone SchemaMode = "none"
)

// KeylessPolicy says what to do with a table that has no replica identity.
type KeylessPolicy string

// The keyless policies. Neither ever makes the application's UPDATE or DELETE fail.
const (
	// KeylessRefuse makes such a table a blocker.
	KeylessRefuse KeylessPolicy = "refuse"
	// KeylessInserts streams its inserts and truncates, with a warning.
	KeylessInserts KeylessPolicy = "inserts"
)

// ConflictPolicy says what to do with a change that does not fit the target.
type ConflictPolicy string

// The conflict policies.
const (
	// ConflictStop ends Run with a *ConflictError.
	ConflictStop ConflictPolicy = "stop"
	// ConflictSourceWins overwrites what is in the way, inserts what is missing, and records both.
	ConflictSourceWins ConflictPolicy = "source-wins"
)

// DropPolicy says what to do when the source drops a table or a column.
type DropPolicy string

// The drop policies.
const (
	// DropKeep leaves it on the target, out of the way of inserts, and reports it.
	DropKeep DropPolicy = "keep"
	// DropFollow drops it on the target too, with whatever is built on it there.
	DropFollow DropPolicy = "follow"
)

// CopyMode says how the target's tables get their first rows.
type CopyMode string

// The copy modes.
const (
	// CopyAll copies into empty tables.
	CopyAll CopyMode = "all"
	// CopyNone trusts that the tables hold what the source did where the stream starts.
	CopyNone CopyMode = "none"
	// CopyReconcile compares the rows that are there with the source's, and repairs what differs.
	CopyReconcile CopyMode = "reconcile"
)

// SlotLostPolicy says what to do when the stream has a gap.
type SlotLostPolicy string

// The policies for a lost slot.
const (
	// SlotLostStop ends Run with an error that wraps ErrLost.
	SlotLostStop SlotLostPolicy = "stop"
	// SlotLostRecover takes a new slot and reconciles every table.
	SlotLostRecover SlotLostPolicy = "recover"
)

// ReadAheadMode says when other connections to the target read the pages that changes are about to be written to.
type ReadAheadMode string

// The modes of reading ahead.
const (
	// ReadAheadAuto does so only while reads wait for the disk.
	ReadAheadAuto ReadAheadMode = "auto"
	// ReadAheadAlways does so without measuring.
	ReadAheadAlways ReadAheadMode = "always"
	// ReadAheadNever opens no connection for it.
	ReadAheadNever ReadAheadMode = "never"
)

// CutoverPolicy says whether the target may ever take over.
type CutoverPolicy string

// The cutover policies.
const (
	// CutoverAllow is for a migration.
	CutoverAllow CutoverPolicy = "allow"
	// CutoverForbid is for a copy that is kept: every Cutover is refused, whatever its own Config says.
	CutoverForbid CutoverPolicy = "forbid"
)
