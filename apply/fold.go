package apply

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/pgratchet/pgratchet/internal/change"
)

// netEffect is what a run of changes does to one table, with each key at most once per list,
// in key order. Writing the deletes, both kinds of update and then the inserts has the same result.
type netEffect struct {
	deletes, updates, inserts []change.Tuple
	// partialUpdates may lack unchanged values. No row in updates does.
	partialUpdates []change.Tuple
}

// keyedChange is a change and the key of its row, in a form that sorts integers by value.
type keyedChange struct {
	// prefix holds the key's first bytes, which decide most comparisons.
	prefix uint64
	key    []byte
	place  int
}

// fold reduces one table's changes to their net effect on the rows identified by the key columns.
// It declines if a key changes: the row's unsent values would have to move with it.
func fold(changes []*change.Change, key []int) (net netEffect, ok bool) {
	keyed, ok := sortByKey(changes, key)
	if !ok {
		return net, false
	}
	var f folder
	for i, next := range keyed {
		c := changes[next.place]
		if !f.accepts(c) {
			return net, false
		}
		f.add(c)
		if i+1 == len(keyed) || !bytes.Equal(next.key, keyed[i+1].key) {
			f.finishRow(&net)
		}
	}
	return net, true
}

func sortByKey(changes []*change.Change, key []int) ([]keyedChange, bool) {
	var (
		keyed          = make([]keyedChange, len(changes))
		keys           = make([]byte, 0, 12*len(key)*len(changes))
		before, result []change.Value
	)
	for i, c := range changes {
		before = c.Identity().Values(before)
		if c.Op == change.Update && c.Old != nil {
			result = c.New.Values(result)
			if keyChanges(before, result, key) {
				return nil, false
			}
		}
		start := len(keys)
		for _, column := range key {
			if before[column].Kind != change.Text {
				return nil, false
			}
			keys = append(binary.AppendUvarint(keys, uint64(len(before[column].Data))), before[column].Data...)
		}
		keyed[i] = keyedChange{prefix: prefixOf(keys[start:]), key: keys[start:], place: i}
	}
	slices.SortFunc(keyed, func(a, b keyedChange) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		if order := bytes.Compare(a.key, b.key); order != 0 {
			return order
		}
		return cmp.Compare(a.place, b.place)
	})
	return keyed, true
}

func prefixOf(key []byte) uint64 {
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}

// keyChanges reports whether an update gives any of the columns another value.
func keyChanges(before, after []change.Value, key []int) bool {
	return slices.ContainsFunc(key, func(column int) bool {
		was, is := before[column], after[column]
		return is.Kind != change.Unchanged && (is.Kind != was.Kind || !bytes.Equal(is.Data, was.Data))
	})
}

// folder follows one row through its changes.
type folder struct {
	seen bool
	// removed identifies the row that the target holds, once that has been deleted.
	removed change.Tuple
	// row is the latest version, or nil if there is none; fresh says that it was inserted here.
	row   change.Tuple
	fresh bool
	// whole promises that an updated row lacks no value.
	whole bool

	values, earlier []change.Value
}

// accepts reports whether the change can follow the earlier ones: an insert needs the row gone, and the others need it there.
func (f *folder) accepts(c *change.Change) bool {
	return !f.seen || (f.row == nil) == (c.Op == change.Insert)
}

func (f *folder) add(c *change.Change) {
	f.seen = true
	switch c.Op {
	case change.Insert:
		f.row, f.fresh = c.New, true
	case change.Update:
		f.row, f.whole = f.merge(c)
	default:
		if !f.fresh {
			f.removed = c.Old
		}
		f.row, f.fresh = nil, false
	}
}

// merge returns an update's row, with its unsent values taken from the row's earlier versions.
func (f *folder) merge(update *change.Change) (_ change.Tuple, whole bool) {
	if update.Whole || (f.row == nil && update.Old == nil) {
		return update.New, update.Whole
	}
	f.values = update.New.Values(f.values)
	if !change.Incomplete(f.values) {
		return update.New, true
	}
	if f.row != nil {
		f.earlier = f.row.Values(f.earlier)
		change.FillUnchanged(f.values, f.earlier)
	}
	if update.Old != nil {
		f.earlier = update.Old.Values(f.earlier)
		fillFromOld(f.values, f.earlier)
	}
	return change.NewTuple(f.values), !change.Incomplete(f.values)
}

// fillFromOld takes unsent values from an update's old row, the only place where a large key is sent.
// A NULL there only means that the column is not part of the identity.
func fillFromOld(values, old []change.Value) {
	for i, value := range old {
		if values[i].Kind == change.Unchanged && value.Kind == change.Text {
			values[i] = value
		}
	}
}

func (f *folder) finishRow(net *netEffect) {
	if f.removed != nil {
		net.deletes = append(net.deletes, f.removed)
	}
	switch {
	case f.row == nil:
	case f.fresh:
		net.inserts = append(net.inserts, f.row)
	case f.whole:
		net.updates = append(net.updates, f.row)
	default:
		net.partialUpdates = append(net.partialUpdates, f.row)
	}
	f.seen, f.fresh, f.removed, f.row = false, false, nil, nil
}
