package compare

import (
	"context"
	"maps"
	"math/big"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// rereads guards against a short cycle that happens to be read a whole number of laps later.
const rereads = 3

// position is a sequence's whole state.
type position struct {
	last int64
	// called says that last has been handed out; otherwise it is the next to be.
	called bool
}

// next returns the value to be handed out next, which may lie beyond a bigint.
func (p position) next(sequence *catalog.Sequence) *big.Int {
	next := big.NewInt(p.last)
	if p.called {
		next.Add(next, big.NewInt(sequence.Increment))
	}
	switch {
	case sequence.Cycle && next.Cmp(big.NewInt(sequence.Max)) > 0:
		next.SetInt64(sequence.Min)
	case sequence.Cycle && next.Cmp(big.NewInt(sequence.Min)) < 0:
		next.SetInt64(sequence.Max)
	}
	return next
}

// standing judges the target by the source's positions before and after the target was read.
func standing(sequence *catalog.Sequence, before, target, after position) Outcome {
	next := target.next(sequence)
	first, second := next.Cmp(before.next(sequence)), next.Cmp(after.next(sequence))
	switch {
	case first == 0 || second == 0:
		return Equal
	case sequence.Cycle && before != after:
		// It may have gone all the way round.
		return Equal
	case sequence.Cycle:
		// On a circle, a greater value can be one that the source has wrapped away from.
		return Behind
	case first != second:
		return Equal
	case (first > 0) == (sequence.Increment > 0):
		return Ahead
	}
	return Behind
}

// compareSequences leaves out those that are dropped on the source meanwhile.
func (c *comparison) compareSequences(ctx context.Context, sequences []*catalog.Sequence) ([]Sequence, error) {
	before, err := c.readSource(ctx, sequences)
	if err != nil {
		return nil, err
	}
	if c.Settle != nil {
		if err := c.Settle(ctx); err != nil {
			return nil, err
		}
	}
	target, err := c.readTarget(ctx, sequences)
	if err != nil {
		return nil, err
	}
	states, after, doubtful := map[pg.Name]Outcome{}, before, slices.Clone(sequences)
	for reread := 0; ; reread++ {
		doubtful = slices.DeleteFunc(doubtful, func(s *catalog.Sequence) bool {
			_, onSource := after[s.Name]
			_, onTarget := target[s.Name]
			switch {
			case !onSource:
				delete(states, s.Name)
				return true
			case !onTarget:
				states[s.Name] = Missing
			default:
				states[s.Name] = standing(s, before[s.Name], target[s.Name], after[s.Name])
			}
			return states[s.Name] == Equal || (reread > 0 && !s.Cycle)
		})
		if reread == rereads {
			break
		}
		if after, err = c.readSource(ctx, doubtful); err != nil {
			return nil, err
		}
	}
	var compared []Sequence
	for _, s := range sequences {
		if state, found := states[s.Name]; found {
			compared = append(compared, Sequence{Name: Name(s.Name), State: state, Source: before[s.Name].last, Target: target[s.Name].last})
		}
	}
	return compared, nil
}

// readSource passes over a sequence that has been dropped, but not over one that has been renamed.
func (c *comparison) readSource(ctx context.Context, sequences []*catalog.Sequence) (map[pg.Name]position, error) {
	positions, err := c.source.readPositions(ctx, sequences)
	if err != nil || len(positions) == len(sequences) {
		return positions, err
	}
	unread := map[uint32]pg.Name{}
	for _, sequence := range sequences {
		if _, read := positions[sequence.Name]; !read {
			unread[sequence.OID] = sequence.Name
		}
	}
	renamed, err := catalog.SequencesOf(ctx, c.source.conn, slices.Collect(maps.Keys(unread)))
	if len(renamed) > 0 {
		return nil, notOnSource(unread[renamed[0].OID])
	}
	return positions, err
}

func (c *comparison) readTarget(ctx context.Context, sequences []*catalog.Sequence) (map[pg.Name]position, error) {
	if len(sequences) == 0 {
		return map[pg.Name]position{}, nil
	}
	existing, err := catalog.SequencesNamed(ctx, c.target.conn, convert(sequences, func(s *catalog.Sequence) pg.Name { return c.schemas().OnTarget(s.Name) }))
	if err != nil {
		return nil, err
	}
	found, err := c.target.readPositions(ctx, existing)
	positions := map[pg.Name]position{}
	for _, s := range sequences {
		if at, exists := found[c.schemas().OnTarget(s.Name)]; exists {
			positions[s.Name] = at
		}
	}
	return positions, err
}

// readPositions returns those of the sequences whose names still exist.
func (s side) readPositions(ctx context.Context, sequences []*catalog.Sequence) (map[pg.Name]position, error) {
	values, err := catalog.SequenceValues(ctx, s.conn, sequences)
	positions := make(map[pg.Name]position, len(values))
	for name, value := range values {
		positions[name] = position{last: value.Last, called: value.Called}
	}
	return positions, problem.Explain(err, "the sequences of "+s.endpoint.String(), "cannot be read",
		"check that this role has SELECT on each sequence, or leave it out")
}
