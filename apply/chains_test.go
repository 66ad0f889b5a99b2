package apply

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
)

func TestChainsAreCutOnlyBetweenTransactions(t *testing.T) {
	// A change's XID stands for its row.
	writes := func(count int, op change.Op, row uint32, commit pg.LSN) []*change.Change {
		return slices.Repeat([]*change.Change{{Op: op, XID: row, Commit: commit}}, count)
	}
	const limit, update = 5, change.Update
	for name, c := range map[string]struct {
		changes [][]*change.Change
		cuts    longChains
	}{
		"under the limit":      {[][]*change.Change{writes(limit-1, update, 1, 10), writes(1, update, 1, 20)}, nil},
		"at the limit":         {[][]*change.Change{writes(limit, update, 1, 10), writes(1, update, 2, 20)}, longChains{20}},
		"one transaction":      {[][]*change.Change{writes(3*limit, update, 1, 10)}, nil},
		"other rows":           {[][]*change.Change{writes(limit-1, update, 1, 10), writes(limit-1, update, 2, 20), writes(1, update, 3, 30)}, nil},
		"inserts":              {[][]*change.Change{writes(limit, change.Insert, 1, 10), writes(1, update, 1, 20)}, nil},
		"deletes":              {[][]*change.Change{writes(limit, change.Delete, 1, 10), writes(1, update, 1, 20)}, longChains{20}},
		"afresh after the cut": {[][]*change.Change{writes(limit, update, 1, 10), writes(limit-1, update, 1, 20), writes(1, update, 1, 30), writes(1, update, 1, 40)}, longChains{20, 40}},
	} {
		require.Equal(t, c.cuts, cutChains(slices.Concat(c.changes...), limit, func(c *change.Change) uint64 { return uint64(c.XID) }), name)
	}
}
