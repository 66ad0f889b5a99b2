package origin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
)

func TestRecoveryNeedsEveryProof(t *testing.T) {
	for name, c := range map[string]struct {
		goal, durable, confirmed pg.LSN
		unready                  int
		want                     bool
	}{
		"at the goal":          {100, 100, 100, 0, true},
		"past it":              {100, 102, 101, 0, true},
		"no goal yet":          {0, 100, 100, 0, false},
		"not durable":          {100, 99, 100, 0, false},
		"not confirmed":        {100, 100, 99, 0, false},
		"a table is not ready": {100, 100, 100, 1, false},
	} {
		require.Equal(t, c.want, Recovered(c.goal, c.durable, c.confirmed, c.unready), name)
	}
}
