package rowcopy

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pgratchet/pgratchet/origin"
)

func TestOnlyALargeTableIsSplit(t *testing.T) {
	require.Equal(t, []origin.Range{Whole}, Remaining(nil, 0))
	require.Equal(t, []origin.Range{Whole}, Remaining(nil, splitBlocks-1))
	require.Len(t, Remaining(nil, splitBlocks), splitBlocks/minRangeBlocks)
	require.Empty(t, Remaining([]origin.Range{Whole}, 1<<20))
}

func TestResumedRangesCoverEveryBlockOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		blocks := rapid.Int64Range(0, 5_000_000)
		copied := slices.DeleteFunc(Remaining(nil, blocks.Draw(t, "blocks")), func(origin.Range) bool { return rapid.Bool().Draw(t, "lost") })
		all := slices.Concat(copied, Remaining(copied, blocks.Draw(t, "blocks after the restart")))
		slices.SortFunc(all, func(a, b origin.Range) int { return cmp.Compare(a.First, b.First) })
		var next int64
		for _, r := range all {
			require.Equal(t, next, r.First)
			require.Greater(t, r.End, r.First)
			next = r.End
		}
		require.EqualValues(t, endless, next)
		require.Empty(t, Within(all...))
	})
}

func TestWithinJoinsNeighbours(t *testing.T) {
	require.Equal(t, "(ctid >= '(0,0)' AND ctid < '(8,0)') OR (ctid >= '(9,0)' AND ctid < '(12,0)')",
		Within(origin.Range{First: 0, End: 4}, origin.Range{First: 4, End: 8}, origin.Range{First: 9, End: 12}))
}

func TestHalvesCoverTheSameBlocks(t *testing.T) {
	ranges := []origin.Range{{First: 0, End: 513}, {First: 600, End: 1111}, {First: 2000, End: endless}}
	require.Equal(t, []origin.Range{{First: 0, End: 256}, {First: 256, End: 513}, ranges[1], ranges[2]}, Halve(ranges))
}
