package apply

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/pgratchet/pgratchet/internal/change"
)

// keyRanks are the places of a change's keys among all that are in use. They differ if an update changes the key.
type keyRanks struct{ before, after int32 }

// keyUse is a key that a change names, in a form that sorts integers by value.
type keyUse struct {
	// prefix holds the key's first bytes, which decide most comparisons.
	prefix     uint64
	start, end int
	change     int32
	// The row has this key before the change, after it, or both.
	before, after bool
}

// keyRanker collects keys end to end in one buffer.
type keyRanker struct {
	columns []int
	buffer  []byte
	uses    []keyUse
}

// rankKeys numbers the distinct keys in order, and returns how many there are. It declines a key that is NULL or was not sent.
func rankKeys(changes []*change.Change, key []int) (ranks []keyRanks, count int32, ok bool) {
	r := keyRanker{columns: key, buffer: make([]byte, 0, 12*len(key)*len(changes)), uses: make([]keyUse, 0, len(changes))}
	var before, after []change.Value
	for i, c := range changes {
		before = c.Identity().Values(before)
		moves := false
		if c.Op == change.Update && c.Old != nil {
			after = c.New.Values(after)
			fillFromOld(after, before)
			moves = keyChanges(before, after, key)
		}
		if !r.add(before, keyUse{change: int32(i), before: true, after: !moves}) {
			return nil, 0, false
		}
		if moves && !r.add(after, keyUse{change: int32(i), after: true}) {
			return nil, 0, false
		}
	}
	slices.SortFunc(r.uses, r.compare)
	ranks = make([]keyRanks, len(changes))
	for i, use := range r.uses {
		if i == 0 || r.compare(r.uses[i-1], use) != 0 {
			count++
		}
		if use.before {
			ranks[use.change].before = count - 1
		}
		if use.after {
			ranks[use.change].after = count - 1
		}
	}
	return ranks, count, true
}

func (r *keyRanker) add(values []change.Value, use keyUse) bool {
	use.start = len(r.buffer)
	for _, column := range r.columns {
		if values[column].Kind != change.Text {
			return false
		}
		r.buffer = binary.AppendUvarint(r.buffer, uint64(len(values[column].Data)))
		r.buffer = append(r.buffer, values[column].Data...)
	}
	var padded [8]byte
	copy(padded[:], r.buffer[use.start:])
	use.prefix, use.end = binary.BigEndian.Uint64(padded[:]), len(r.buffer)
	r.uses = append(r.uses, use)
	return true
}

func (r *keyRanker) compare(a, b keyUse) int {
	if a.prefix != b.prefix {
		return cmp.Compare(a.prefix, b.prefix)
	}
	return bytes.Compare(r.buffer[a.start:a.end], r.buffer[b.start:b.end])
}
