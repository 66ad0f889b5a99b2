package compare

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

const (
	// sequencesPerRead keeps a statement quick to plan, and its locks few.
	sequencesPerRead = 50
	// rereads guards against a short cycle that happens to be read a whole number of laps later.
	rereads = 3
)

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

func (c *comparison) compareSequences(ctx context.Context, sequences []*catalog.Sequence) ([]Sequence, error) {
	before, err := c.source.readPositions(ctx, sequences)
	if err != nil {
		return nil, err
	}
	if c.Settle != nil {
		if err := c.Settle(ctx); err != nil {
			return nil, err
		}
	}
	existing, err := catalog.Sequences(ctx, c.target.conn)
	if err != nil {
		return nil, err
	}
	onTarget := catalog.SequencesByName(existing)
	doubtful := slices.DeleteFunc(slices.Clone(sequences), func(s *catalog.Sequence) bool { return onTarget[s.Name] == nil })
	target, err := c.target.readPositions(ctx, doubtful)
	if err != nil {
		return nil, err
	}
	states, after := map[pg.Name]Outcome{}, before
	for reread := 0; ; reread++ {
		doubtful = slices.DeleteFunc(doubtful, func(s *catalog.Sequence) bool {
			states[s.Name] = standing(s, before[s.Name], target[s.Name], after[s.Name])
			return states[s.Name] == Equal || (reread > 0 && !s.Cycle)
		})
		if reread == rereads {
			break
		}
		if after, err = c.source.readPositions(ctx, doubtful); err != nil {
			return nil, err
		}
	}
	return convert(sequences, func(s *catalog.Sequence) Sequence {
		state, found := states[s.Name]
		if !found {
			state = Missing
		}
		return Sequence{Name: Name(s.Name), State: state, Source: before[s.Name].last, Target: target[s.Name].last}
	}), nil
}

func (s side) readPositions(ctx context.Context, sequences []*catalog.Sequence) (map[pg.Name]position, error) {
	positions := make(map[pg.Name]position, len(sequences))
	for chunk := range slices.Chunk(sequences, sequencesPerRead) {
		selects := make([]string, len(chunk))
		for i, sequence := range chunk {
			selects[i] = fmt.Sprintf("SELECT %d, last_value, is_called FROM %s", i, sequence.Name.Quoted())
		}
		var (
			index int
			read  position
		)
		rows, _ := s.conn.Query(ctx, strings.Join(selects, " UNION ALL "), pgx.QueryExecModeExec)
		if _, err := pgx.ForEachRow(rows, []any{&index, &read.last, &read.called}, func() error {
			positions[chunk[index].Name] = read
			return nil
		}); err != nil {
			return nil, problem.Explain(err, "the sequences of "+s.endpoint.String(), "cannot be read",
				"check that the sequence still exists and that this role has SELECT on it, or leave it out")
		}
	}
	return positions, nil
}
