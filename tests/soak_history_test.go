//go:build soak

package tests

import (
	"cmp"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSoakHistories(t *testing.T) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("PGRATCHET_TEST_HISTORIES"), "300"))
	require.NoError(t, err)
	forEachSeed(t, count, func(t *testing.T, seed uint64) { followHistory(t, seed, live, backlogged, killed, killed) })
}

// killed has a `wait` set the run to work on the changes, and kills it at some point of that work.
func killed(f *followedHistory) {
	f.change(1 + f.random.IntN(5))
	wait := f.cli("wait")
	select {
	case <-wait.exited:
	case <-time.After(time.Duration(f.random.IntN(1000)) * time.Millisecond):
	}
	require.True(f.t, f.running.alive(), "the run ended")
	f.history.Note("kill")
	f.running.kill()
	wait.kill()
	f.change(f.random.IntN(3))
	f.start()
}
