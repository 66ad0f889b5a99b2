package apply

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlySlowMissesAreWorthReadingAhead(t *testing.T) {
	for name, c := range map[string]struct {
		hits, reads  int
		milliseconds float64
		slow         bool
	}{
		"all in shared buffers":     {600, 0, 0.4, false},
		"on a busy processor":       {600, 0, 40, false},
		"in the kernel's cache":     {400, 200, 2, false},
		"on a fast disk":            {400, 200, 15, true},
		"a few rows on a slow disk": {600, 7, 70, false},
		"every eighth row":          {600, 8, 80, true},
	} {
		cost := lookupCost{Milliseconds: c.milliseconds}
		cost.Plan.Hits, cost.Plan.Reads = c.hits, c.reads
		require.Equal(t, c.slow, cost.waitedForDisk(64), name)
	}
}
