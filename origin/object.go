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
// A ready table goes back to Replaying while it is set aside, and to Registered for a resync.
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
	Resync bool
	// Reconcile asks for the table's rows to be compared and repaired rather than copied.
	Reconcile bool
	// Snapshot is nil if the copy holds exactly the transactions before LSN2.
	Snapshot   *pg.Snapshot
	RowsCopied int64
	// Bytes is about the size of the source table, and BytesCopied how much of that is on the target.
	Bytes, BytesCopied int64
	// Layout is the relfilenode of the source table that the copied ranges came from.
	Layout string
	// InsertsOnly marks a table without a replica identity, whose updates and deletes are not streamed.
	InsertsOnly bool
	// Ahead says that a sequence is further on the target than on the source.
	Ahead bool
}

// Syncing reports whether it is a table whose changes go to the spool.
func (o Object) Syncing() bool { return o.Kind == Table && o.State != Ready }

// Skips reports whether the object's copy already holds the transaction whose commit record
// starts at commit. A record that starts exactly at LSN2 ends after it, so it is applied.
// An ordinary snapshot, unlike a slot's, can also miss some transactions from before LSN2.
func (o Object) Skips(commit pg.LSN, xid uint32) bool {
	return Holds(o.LSN2, commit) && (o.Snapshot == nil || o.Snapshot.Sees(xid))
}

// Holds reports whether what was read at a position holds the transaction whose commit
// record starts at commit: the same as that record ending at or before the position.
func Holds(readAt, commit pg.LSN) bool { return commit < readAt }

// OfKind returns the objects of one kind.
func OfKind(objects []Object, kind Kind) []Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o Object) bool { return o.Kind != kind })
}

// OIDs returns the objects' OIDs.
func OIDs(objects []Object) []uint32 {
	oids := make([]uint32, len(objects))
	for i, object := range objects {
		oids[i] = object.OID
	}
	return oids
}
