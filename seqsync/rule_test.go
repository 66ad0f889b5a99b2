package seqsync

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pgratchet/pgratchet/internal/catalog"
)

func called(last int64) value  { return value{last: last, called: true} }
func pending(last int64) value { return value{last: last} }

func TestAdvancesAndDraws(t *testing.T) {
	for name, c := range map[string]struct {
		target, source value
		increment      int64
		advances       bool
		draws          uint64
	}{
		"behind":                        {called(5), called(6), 1, true, 1},
		"level":                         {called(5), called(5), 1, false, 0},
		"ahead":                         {called(6), called(5), 1, false, 0},
		"first call":                    {pending(1), called(1), 1, true, 1},
		"neither called":                {pending(1), pending(1), 1, false, 0},
		"restarted at the last value":   {called(5), pending(5), 1, false, 0},
		"restarted within one step":     {called(5), pending(14), 10, false, 0},
		"restarted at the next value":   {called(5), pending(15), 10, true, 0},
		"off the target's steps":        {called(5), called(16), 10, true, 2},
		"descending":                    {called(-1), called(-7), -3, true, 2},
		"descending and ahead":          {called(-7), called(-1), -3, false, 0},
		"the whole range":               {called(math.MinInt64), called(math.MaxInt64), 1, true, math.MaxUint64},
		"the whole range, never called": {pending(math.MinInt64), called(math.MaxInt64), 1, true, math.MaxUint64},
		"the whole range backwards":     {called(math.MaxInt64), called(math.MinInt64), 1, false, 0},
		"the longest step down":         {called(0), pending(math.MinInt64), math.MinInt64, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.advances, advances(c.target, c.source, c.increment))
			if c.advances {
				require.Equal(t, c.draws, draws(c.target, c.source, c.increment))
			}
		})
	}
}

func TestAdvancingNeverRepeatsAValue(t *testing.T) {
	state := rapid.Custom(func(t *rapid.T) value {
		return value{last: rapid.Int64Range(-30, 30).Draw(t, "last"), called: rapid.Bool().Draw(t, "called")}
	})
	rapid.Check(t, func(t *rapid.T) {
		target, source := state.Draw(t, "target"), state.Draw(t, "source")
		increment := rapid.SampledFrom([]int64{1, 2, 7, -1, -2, -7}).Draw(t, "increment")
		next := func(v value) int64 {
			if v.called {
				return v.last + increment
			}
			return v.last
		}
		before := func(a, b int64) bool { return (b-a)*increment > 0 }
		if !advances(target, source, increment) {
			require.False(t, source.called && !before(source.last, next(target)), "the target would repeat the source's value")
			return
		}
		require.False(t, before(next(source), next(target)), "the next value went back")
		require.False(t, advances(source, target, increment))
		for range draws(target, source, increment) {
			require.True(t, before(next(target), next(source)), "one draw too many")
			target = called(next(target))
		}
		require.False(t, before(next(target), next(source)), "one draw too few")
	})
}

func TestCycleFollowsEachNewStateOnce(t *testing.T) {
	s := &sequence{cycles: true, definition: &catalog.Sequence{Increment: 1}, followed: new(called(9))}
	require.True(t, s.follows(called(9), called(2)), "round the wrap")
	require.False(t, s.follows(called(2), called(2)), "already there")
	require.False(t, s.follows(called(10), called(9)), "only the target has moved")
	s.cycles = false
	require.False(t, s.follows(called(9), called(2)))
}
