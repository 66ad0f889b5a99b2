package follow

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// view is what the workers know of the schema at one moment. It never changes.
type view struct {
	// shapes are those that are stored.
	shapes shapes
	// Every transaction that committed before followed, and that snapshot sees, has had its changes
	// to the schema followed, except for the tables in waiting.
	followed pg.LSN
	snapshot *pg.Snapshot
	waiting  map[uint32]bool
	// linksWait says that foreign keys and triggers cannot be added yet.
	linksWait bool
	// complete is a position as of which nothing is left that the converger must wait for, and generation counts the changes to shapes and changing.
	complete   pg.LSN
	generation uint64
	// changing holds the relations whose obstacles have been taken down, and must stay so.
	changing map[uint32]bool
}

// covers needs the snapshot too, since a commit can be streamed before the catalog shows it.
func (v *view) covers(c *change.Change) bool {
	return origin.Holds(v.followed, c.Commit) && (v.snapshot == nil || v.snapshot.Sees(c.XID))
}

// columns returns, for each column of a change, its name on the target, or "" if it is withheld or no longer there.
// It returns nil if that cannot be told.
func (v *view) columns(c *change.Change) ([]string, error) {
	relation := c.Relation
	s := v.shapes.relation(relation.OID)
	if s == nil {
		return nil, origin.ErrUnfollowed
	}
	streamed, err := v.numbers(s, c)
	if streamed == nil {
		return nil, err
	}
	names := make([]string, len(streamed))
	for i, number := range streamed {
		if !s.withholds(number) {
			names[i] = s.nameOnTarget(number)
		}
		lacksKey := names[i] == "" && relation.Columns[i].Key && !relation.FullIdentity
		lacksValue := names[i] != "" && relation.Columns[i].Withheld
		if lacksKey || lacksValue {
			return nil, nil
		}
	}
	return names, nil
}

// numbers returns the attribute number of each column of a change, or nil if they cannot be told.
func (v *view) numbers(s *shape, c *change.Change) ([]int16, error) {
	sent := s.sent()
	within := epoch{Before: numbers(sent), After: numbers(sent)}
	first := slices.IndexFunc(s.Epochs, func(e epoch) bool { return origin.Holds(e.Until, c.Commit) })
	switch {
	case first >= 0:
		within = s.Epochs[first]
	case !s.Dropped && !matches(c.Relation, sent) && (v.waiting[s.OID] || !v.covers(c)):
		return nil, origin.ErrUnfollowed
	}
	streamed, ok := within.numbersOf(len(c.Relation.Columns))
	if !ok {
		return nil, nil
	}
	return append([]int16{}, streamed...), nil
}

// vanished reports whether a partition that sent a change as its root's has left again between two
// looks at the catalog. Nothing else shows that its rows are no longer the root's.
func (v *view) vanished(c *change.Change) (bool, error) {
	root := c.Relation.OID
	s := v.shapes.relation(root)
	if s == nil || s.Dropped || v.waiting[root] {
		return false, nil
	}
	_, present := s.Files[c.Partition]
	_, plain := s.Files[root]
	switch {
	case slices.Contains(s.Awaited, c.Partition):
		// Its rows would go to the default partition.
		return false, origin.ErrUnfollowed
	case present || plain:
		return false, nil
	case !v.covers(c):
		return false, origin.ErrUnfollowed
	}
	return true, nil
}

func matches(relation *change.Relation, sent []column) bool {
	return slices.EqualFunc(relation.Columns, sent, func(streamed change.Column, c column) bool {
		return streamed.Name == c.Name && streamed.TypeOID == c.TypeOID && streamed.Modifier == c.Modifier
	})
}

// numbersOf says which columns a row of that many, streamed during the epoch, has. Names are no
// help, since any may have been renamed; but columns are only ever added at the end.
func (e epoch) numbersOf(count int) ([]int16, bool) {
	onlyAdded := len(e.Before) <= len(e.After) && slices.Equal(e.Before, e.After[:len(e.Before)])
	onlyDropped := !slices.ContainsFunc(e.After, func(number int16) bool { return !slices.Contains(e.Before, number) })
	switch {
	case onlyAdded && count >= len(e.Before) && count <= len(e.After):
		return e.After[:count], true
	case onlyDropped && count == len(e.Before):
		return e.Before, true
	case onlyDropped && count == len(e.After):
		return e.After, true
	}
	return nil, false
}
