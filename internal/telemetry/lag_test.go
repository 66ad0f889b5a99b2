package telemetry

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
)

func at(second int) time.Time { return time.Unix(int64(second), 0) }

func TestLagIsZeroWhileIdle(t *testing.T) {
	lag := NewLag(10, at(0))
	for second := range 100 {
		lag.Sample(10, at(second))
	}
	require.Zero(t, lag.Age(at(100)))
	lag.Sample(20, at(100))
	require.Equal(t, time.Second, lag.Age(at(101)), "the idle time before a write is no lag")
}

func TestLagIsTheAgeOfTheOldestPositionNotReached(t *testing.T) {
	lag := NewLag(10, at(0))
	lag.Sample(20, at(1))
	lag.Sample(30, at(2))
	for applied, age := range map[pg.LSN]time.Duration{19: 3, 20: 2, 29: 2, 30: 0} {
		lag := *lag
		lag.Reach(applied)
		require.Equal(t, age*time.Second, lag.Age(at(4)), "at %s", applied)
		require.EqualValues(t, 30-applied, lag.Bytes())
	}
}

func TestLagCountsTheTimeThatTheSourceWasNotSeen(t *testing.T) {
	lag := NewLag(10, at(0))
	require.Equal(t, time.Minute, lag.Age(at(60)))
	lag.Sample(20, at(60))
	require.Equal(t, time.Minute, lag.Age(at(60)))
	lag.Sample(10, at(61))
	require.Zero(t, lag.Age(at(61)), "a position of an abandoned history is forgotten")
}

func TestLagKeepsFewSamplesAndNeverUnderstates(t *testing.T) {
	const last = 10 * maxSamples
	lag := NewLag(0, at(0))
	for second := 1; second <= last; second++ {
		lag.Sample(pg.LSN(second), at(second))
	}
	require.LessOrEqual(t, len(lag.ahead), maxSamples)
	for applied := range last {
		lag.Reach(pg.LSN(applied))
		require.GreaterOrEqual(t, lag.Age(at(last)), at(last).Sub(at(applied+1)))
	}
}
