package telemetry

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTimeLeft(t *testing.T) {
	for name, c := range map[string]struct {
		// left is sampled every two seconds.
		left []int64
		want *time.Duration
	}{
		"steady":                   {[]int64{100, 90, 80}, new(16 * time.Second)},
		"in steps":                 {[]int64{100, 100, 100, 50}, new(6 * time.Second)},
		"after more work has come": {[]int64{10, 5, 200, 150, 100}, new(4 * time.Second)},
		"watched too briefly":      {[]int64{100, 50}, nil},
		"standing still":           {[]int64{100, 100, 100}, nil},
		"growing":                  {[]int64{100, 200, 300}, nil},
		"done":                     {[]int64{100, 50, 25, 0}, nil},
	} {
		var pace Pace
		for i, left := range c.left {
			pace.Note(left, time.Unix(int64(2*i), 0))
		}
		require.Equal(t, c.want, pace.TimeLeft(), name)
	}
}
