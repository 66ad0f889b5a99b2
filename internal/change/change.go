package change

import (
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Op is what a change does. The values are pgoutput's message types.
type Op byte

// The kinds of change.
const (
	Insert   Op = 'I'
	Update   Op = 'U'
	Delete   Op = 'D'
	Truncate Op = 'T'
	// Message is one of the application's: Old is its prefix and New its content. It travels as
	// a change of no table, so that it keeps its place and counts towards the queue's size.
	Message Op = 'M'
)

func (o Op) String() string {
	return map[Op]string{Insert: "INSERT", Update: "UPDATE", Delete: "DELETE", Truncate: "TRUNCATE"}[o]
}

// Change is one row change, or the truncation of one table.
type Change struct {
	Op Op
	// Whole promises that New has no Unchanged value, which saves looking.
	Whole bool
	// XID is its transaction's id.
	XID uint32
	// Partition is set on the first change that a partition sends as its root's.
	Partition uint32
	// Commit is where the commit record of its transaction starts.
	Commit   pg.LSN
	Relation *Relation
	// Old is sent for a delete, and for an update that changes the key or has a full identity.
	Old Tuple
	New Tuple
}

// overhead is about what a change costs beyond its tuples, from queue to fold.
const overhead = 128

// Size estimates the memory that the change holds.
func (c *Change) Size() int { return overhead + len(c.Old) + len(c.New) }

// Large reports whether the change must not be copied, and should be freed as soon as it is written.
func (c *Change) Large() bool { return len(c.Old)+len(c.New) >= pg.LargeBytes }

// Identity returns the tuple that tells which row is meant.
func (c *Change) Identity() Tuple {
	if c.Old != nil {
		return c.Old
	}
	return c.New
}

// Relation is a table as the source described it at one point in the stream. It is immutable;
// a table that changes gets a new Relation.
type Relation struct {
	OID          uint32
	Name         pg.Name
	FullIdentity bool
	Columns      []Column
	// Leaves are the identities of the partitions that have sent changes as this table's, if one of them logs less than
	// the table's own. FullIdentity and each column's Key then say what all of them log.
	Leaves []Identity
	// wire is the message it was decoded from.
	wire []byte
}

// Column is one streamed column.
type Column struct {
	Name     string
	Key      bool
	TypeOID  uint32
	Modifier int32
	// Withheld says that its values have been replaced by NULL on our side.
	Withheld bool
}

// Batch is a run of changes in commit order.
type Batch struct {
	Changes []Change
	// End is the stream position after the batch. It is zero for a piece of a large
	// transaction whose commit is still to come.
	End pg.LSN
	// CommitTime is when the last transaction in it committed.
	CommitTime time.Time
	// Barrier is set when someone waits for this point, sequences included.
	Barrier bool
}
