package rowdiff

import "bytes"

// A key is compared with every other that differs, and a row only with its key's, so a key has the longer hash.
const keyHashBytes, rowHashBytes = 16, 8

// entry stands for one row of a bucket that differs.
type entry struct {
	// hashes holds the key's hash and then the row's. Without a key, the row is its own key.
	hashes [keyHashBytes + rowHashBytes]byte
	at     address
}

func (e entry) key() [keyHashBytes]byte { return [keyHashBytes]byte(e.hashes[:keyHashBytes]) }
func (e entry) compare(other entry) int { return bytes.Compare(e.hashes[:], other.hashes[:]) }

// cursor yields entries in order.
type cursor func() (entry, bool)

// surplus is what is left of one key's rows once the equal ones have cancelled out.
type surplus struct {
	key   [keyHashBytes]byte
	count [2]int64
	at    [2]address
}

// merge counts every difference between the two sides, and lists up to limit of them.
func merge(cursors [2]cursor, limit int, result *Result) {
	var (
		heads [2]entry
		live  [2]bool
		left  surplus
	)
	advance := func(side int) { heads[side], live[side] = cursors[side]() }
	advance(source)
	advance(target)
	for live[source] || live[target] {
		order := heads[source].compare(heads[target])
		if live[source] && live[target] && order == 0 {
			advance(source)
			advance(target)
			continue
		}
		side := target
		if live[source] && (!live[target] || order < 0) {
			side = source
		}
		if heads[side].key() != left.key {
			result.record(left, limit)
			left = surplus{key: heads[side].key()}
		}
		left.count[side]++
		left.at[side] = heads[side].at
		advance(side)
	}
	result.record(left, limit)
}

func (r *Result) record(left surplus, limit int) {
	note := func(kind Kind, total *int64, count int64) {
		*total += count
		if count > 0 && len(r.Differences) < limit {
			r.Differences = append(r.Differences, Row{Kind: kind, Count: count, at: left.at})
		}
	}
	paired := min(left.count[source], left.count[target])
	note(Different, &r.Different, paired)
	note(Missing, &r.Missing, left.count[source]-paired)
	note(Extra, &r.Extra, left.count[target]-paired)
}
