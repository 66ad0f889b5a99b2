package origin

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Kind tells tables from sequences.
type Kind string

// The kinds of object.
const (
	Table    Kind = "table"
	Sequence Kind = "sequence"
)

// State is how far an object's sync has come. Every state is durable.
type State string

// A table passes through all of these; a sequence goes from Registered straight to Ready.
const (
	Registered State = "registered"
	Copying    State = "copying"
	Indexing   State = "indexing"
	Replaying  State = "replaying"
	Ready      State = "ready"
)

var states = []State{Registered, Copying, Indexing, Replaying, Ready}

// Before reports whether s comes earlier in a sync than other.
func (s State) Before(other State) bool { return slices.Index(states, s) < slices.Index(states, other) }

// Object is one replicated table or sequence.
type Object struct {
	Kind Kind
	// OID is the source's, which outlives a rename.
	OID uint32
	// Name is the target's.
	Name             pg.Name
	State            State
	LSN1, LSN2, LSN3 pg.LSN
	// Written says that the table's rows on the target are pgratchet's own.
	Written bool
	// Resync asks for the object to be copied again.
	Resync     bool
	RowsCopied int64
	// Layout identifies the source file and columns that the copied ranges came from.
	Layout string
	// Edits is set for a table of which only inserts are streamed: the source's
	// count of updates and deletes before it was copied.
	Edits *int64
	// Ahead says that a sequence is further on the target than on the source.
	Ahead bool
}

// Skips reports whether the object's copy already holds the transaction whose commit record
// starts at commit. A record that starts exactly at LSN2 ends after it, so it is applied.
func (o *Object) Skips(commit pg.LSN) bool { return Holds(o.LSN2, commit) }

// Holds reports whether what was read at a position holds the transaction whose commit
// record starts at commit: the same as that record ending at or before the position.
func Holds(readAt, commit pg.LSN) bool { return commit < readAt }

// OfKind returns the objects of one kind.
func OfKind(objects []Object, kind Kind) []Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o Object) bool { return o.Kind != kind })
}
