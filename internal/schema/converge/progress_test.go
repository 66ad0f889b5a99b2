package converge

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// The position reported is that of the latest round after which nothing has waited without a break.
func TestConvergedPositionIsHeldBackOnlyByWhatStillWaits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rounds := rapid.SliceOf(rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "c"}))).Draw(t, "rounds")
		var (
			p       progress
			history []map[schema.Key]bool
		)
		for i, names := range rounds {
			waiting := map[schema.Key]bool{}
			for _, name := range names {
				waiting[schema.Key{Name: name}] = true
			}
			history = append(history, waiting)
			want := i + 1
			for key := range waiting {
				settled := i + 1
				for settled > 0 && history[settled-1][key] {
					settled--
				}
				want = min(want, settled)
			}
			require.Equal(t, pg.LSN(want), p.advance(pg.LSN(i+1), waiting))
		}
	})
}

func TestWhatWasTakenDownIsOwedFromBefore(t *testing.T) {
	var p progress
	require.EqualValues(t, 10, p.advance(10, nil))
	p.dropped = true
	require.Zero(t, p.advance(20, map[schema.Key]bool{{Name: "view"}: true}))
	require.EqualValues(t, 30, p.advance(30, nil))
}
