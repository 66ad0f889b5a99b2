package apply

import (
	"bytes"
	"hash/maphash"

	"github.com/pgratchet/pgratchet/internal/change"
)

// foldKeyless reduces the changes of a table whose rows are known only by all their values. Of equal rows any one will do,
// so a change takes one that an earlier change has left, if there is one, and otherwise one more of the target's.
func foldKeyless(changes []*change.Change) (net netEffect, ok bool) {
	var (
		rows          []netRow
		seed          = maphash.MakeSeed()
		holding       = map[uint64][]int{}
		before, after []change.Value
	)
	for _, c := range changes {
		place := len(rows)
		before = c.Old.Values(before)
		hash := maphash.Bytes(seed, c.Old)
		switch equal := holding[hash]; {
		case c.Op == change.Insert:
			rows = append(rows, netRow{})
		case c.Old == nil || change.Incomplete(before):
			return net, false
		case len(equal) > 0 && !bytes.Equal(rows[equal[len(equal)-1]].after, c.Old):
			return net, false
		case len(equal) > 0:
			place, holding[hash] = equal[len(equal)-1], equal[:len(equal)-1]
		default:
			rows = append(rows, netRow{before: c.Old})
		}
		result := c.New
		if c.Op == change.Update && !c.Whole {
			after = c.New.Values(after)
			change.FillUnchanged(after, before)
			result = change.NewTuple(after)
		}
		rows[place].after = result
		if result != nil {
			hash = maphash.Bytes(seed, result)
			holding[hash] = append(holding[hash], place)
		}
	}
	for _, row := range rows {
		switch {
		case row.before == nil && row.after == nil:
		case row.after == nil:
			net.deletes = append(net.deletes, row)
		case row.before == nil:
			net.inserts = append(net.inserts, row)
		default:
			net.updates = append(net.updates, row)
		}
	}
	return net, true
}
