package follow

import (
	"errors"
	"slices"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// ErrUnfollowed means that a streamed table has a shape which the target has not been given yet.
var ErrUnfollowed = errors.New("a table's definition has changed on the source")

// Columns maps streamed rows onto the target's columns, as they were left by one call of Follow.
type Columns struct {
	shapes shapes
	// followed is a position before which every change has been followed, except for the tables in waiting.
	followed pg.LSN
	waiting  map[uint32]bool
}

// Resolve returns, for each column of a relation as it was in the given transaction, its name on
// the target, or "" if it is no longer there. It returns nil if that cannot be told.
func (c *Columns) Resolve(relation *change.Relation, commit pg.LSN) ([]string, error) {
	s := c.shapes.relation(relation.OID)
	if s == nil {
		return nil, ErrUnfollowed
	}
	sent := s.sent()
	within := epoch{Before: numbers(sent), After: numbers(sent)}
	if i := slices.IndexFunc(s.Epochs, func(e epoch) bool { return origin.Holds(e.Until, commit) }); i >= 0 {
		within = s.Epochs[i]
	} else if !s.Dropped && !matches(relation, sent) && (c.waiting[s.OID] || !origin.Holds(c.followed, commit)) {
		return nil, ErrUnfollowed
	}
	streamed, ok := within.numbersOf(len(relation.Columns))
	if !ok {
		return nil, nil
	}
	names := make([]string, len(streamed))
	for i, number := range streamed {
		if present := s.column(number); present != nil {
			names[i] = present.Name
		} else if names[i] = s.Retired[number]; names[i] == "" && relation.Columns[i].Key && !relation.FullIdentity {
			return nil, nil
		}
	}
	return names, nil
}

// Vanished reports whether a partition that sent a change as its root's has left again between two
// looks at the catalog. Nothing else shows that its rows are no longer the root's.
func (c *Columns) Vanished(root, partition uint32, commit pg.LSN) (bool, error) {
	s := c.shapes.relation(root)
	if s == nil || s.Dropped || c.waiting[root] {
		return false, nil
	}
	_, present := s.Files[partition]
	_, plain := s.Files[root]
	switch {
	case present || plain:
		return false, nil
	case !origin.Holds(c.followed, commit):
		return false, ErrUnfollowed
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
