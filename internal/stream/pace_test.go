package stream

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHeldBackByMessages(t *testing.T) {
	now := time.Now()
	since := now.Add(-time.Second)
	for name, c := range map[string]struct {
		pace pace
		want bool
	}{
		"small messages, apply waiting": {pace{since, 1000, 100_000, 0}, true},
		"a full queue half the time":    {pace{since, 1000, 100_000, 500 * time.Millisecond}, true},
		"a full queue most of the time": {pace{since, 1000, 100_000, 501 * time.Millisecond}, false},
		"large messages":                {pace{since, 1000, 1000 * largeMessage, 0}, false},
	} {
		require.Equal(t, c.want, c.pace.heldBackByMessages(now), name)
	}
}
