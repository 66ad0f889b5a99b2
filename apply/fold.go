package apply

import (
	"bytes"
	"slices"

	"github.com/pgratchet/pgratchet/internal/change"
)

// netRow is one write of a row: before finds it, and after is what it becomes. An insert has no before, and a delete no after.
type netRow struct{ before, after change.Tuple }

// netEffect is what a run of changes does to one table. Writing its lists in turn has the same result.
type netEffect struct {
	deletes, updates []netRow
	// partialUpdates may lack unchanged values. No row in updates does.
	partialUpdates []netRow
	// rounds hold the updates that must keep the source's order. No row is twice in one round.
	rounds  [][]netRow
	inserts []netRow
}

// fold reduces one table's changes to their net effect on the rows identified by the key columns, in key order.
//
// An update that changes the key, or one of the contested columns, may need a value that another row gave up just
// before. So those keep their order, and take in the row's other updates. Deletes can always come first, and inserts last.
func fold(changes []*change.Change, key, contested []int) (net netEffect, ok bool) {
	ranks, count, ok := rankKeys(changes, key)
	if !ok {
		return net, false
	}
	f := folder{keys: make([]keyState, count), contested: contested}
	for i, c := range changes {
		if !f.add(c, ranks[i]) {
			return net, false
		}
	}
	return f.netEffect(), true
}

// keyChanges reports whether an update gives any of the columns another value.
func keyChanges(before, after []change.Value, key []int) bool {
	return slices.ContainsFunc(key, func(column int) bool {
		was, is := before[column], after[column]
		return is.Kind != change.Unchanged && (is.Kind != was.Kind || !bytes.Equal(is.Data, was.Data))
	})
}

// keyState is what has become of one key.
type keyState struct {
	// first is the first change to the row that has this key on the target, and removed says that it has been deleted since.
	first         *change.Change
	seen, removed bool
	holder        heldRow
}

// heldRow is the row that has a key now.
type heldRow struct {
	present bool
	// fresh says that it was inserted here. Otherwise origin is the rank of its key on the target.
	fresh  bool
	origin int32
	// latest is its last version, and whole promises that this lacks no value.
	latest change.Tuple
	whole  bool
	// lastStep counts from one, and is zero if it has none.
	lastStep int32
}

// step is an update that keeps its place.
type step struct {
	netRow
	origin int32
}

// folder follows rows through their changes.
type folder struct {
	keys      []keyState
	contested []int
	steps     []step

	values, earlier []change.Value
}

// add reports false if the change cannot follow the earlier ones: an insert needs its key free, and the others need the row there.
func (f *folder) add(c *change.Change, ranks keyRanks) bool {
	from := &f.keys[ranks.before]
	if !from.seen && c.Op != change.Insert {
		from.first, from.holder = c, heldRow{present: true, origin: ranks.before}
	}
	from.seen = true
	if from.holder.present == (c.Op == change.Insert) {
		return false
	}
	switch c.Op {
	case change.Insert:
		from.holder = heldRow{present: true, fresh: true, latest: c.New}
	case change.Update:
		return f.update(c, from, &f.keys[ranks.after])
	default:
		if !from.holder.fresh {
			f.keys[from.holder.origin].removed = true
		}
		from.holder = heldRow{}
	}
	return true
}

func (f *folder) update(c *change.Change, from, to *keyState) bool {
	moves, row := from != to, from.holder
	if moves && to.holder.present {
		return false
	}
	keepsPlace := !row.fresh && (moves || f.contests(row.latest, c.New))
	row.latest, row.whole = f.merge(row.latest, c)
	if keepsPlace {
		f.steps = append(f.steps, step{netRow{before: c.Identity()}, row.origin})
		row.lastStep = int32(len(f.steps))
	}
	if row.lastStep > 0 {
		f.steps[row.lastStep-1].after = row.latest
	}
	from.holder = heldRow{}
	to.seen, to.holder = true, row
	return true
}

// contests reports whether an update may change a contested column. What the target's row holds is not known.
func (f *folder) contests(latest, updated change.Tuple) bool {
	if len(f.contested) == 0 {
		return false
	}
	if latest == nil {
		return true
	}
	f.earlier, f.values = latest.Values(f.earlier), updated.Values(f.values)
	return keyChanges(f.earlier, f.values, f.contested)
}

// merge returns an update's row, with its unsent values taken from the row's latest version, if there is one.
func (f *folder) merge(latest change.Tuple, update *change.Change) (_ change.Tuple, whole bool) {
	if update.Whole || (latest == nil && update.Old == nil) {
		return update.New, update.Whole
	}
	f.values = update.New.Values(f.values)
	if !change.Incomplete(f.values) {
		return update.New, true
	}
	if latest != nil {
		f.earlier = latest.Values(f.earlier)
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

func (f *folder) netEffect() (net netEffect) {
	for i := range f.keys {
		key := &f.keys[i]
		if key.removed {
			net.deletes = append(net.deletes, netRow{before: key.first.Identity()})
		}
		switch row := key.holder; {
		case !row.present || row.lastStep > 0:
		case row.fresh:
			net.inserts = append(net.inserts, netRow{after: row.latest})
		case row.whole:
			net.updates = append(net.updates, netRow{row.latest, row.latest})
		default:
			net.partialUpdates = append(net.partialUpdates, netRow{row.latest, row.latest})
		}
	}
	net.rounds = f.rounds()
	return net
}

// rounds begins a new one whenever a row comes again, since a statement updates a row only once.
func (f *folder) rounds() (rounds [][]netRow) {
	roundOf := map[int32]int{}
	for _, s := range f.steps {
		if f.keys[s.origin].removed {
			continue
		}
		if roundOf[s.origin] == len(rounds) {
			rounds = append(rounds, nil)
		}
		roundOf[s.origin] = len(rounds)
		rounds[len(rounds)-1] = append(rounds[len(rounds)-1], s.netRow)
	}
	return rounds
}
