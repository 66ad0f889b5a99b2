package tests

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/history"
)

// TestRandomHistoriesEndTheSame runs fixed seeds, or those listed in PGRATCHET_TEST_SEEDS.
func TestRandomHistoriesEndTheSame(t *testing.T) {
	t.Parallel()
	forEachSeed(t, 3, func(t *testing.T, seed uint64) { followHistory(t, seed, live, backlogged) })
}

// followedHistory is a random history on the source, and the run that follows it.
type followedHistory struct {
	*pair
	history *history.History
	running *process
	// random is apart from the history's own, so that a seed makes the same SQL with and without kills.
	random *rand.Rand
}

// stretch is a way to go through a part of a history.
type stretch func(*followedHistory)

// followHistory takes a seed's history through three stretches and a cutover.
func followHistory(t *testing.T, seed uint64, stretches ...stretch) {
	f := &followedHistory{pair: newPair(t), random: rand.New(rand.NewPCG(seed, 1))}
	f.target.Exec(history.Roles)
	var err error
	f.history, err = history.New(t.Context(), f.source.Connect(), seed, min(f.source.Server.Install().Major, f.target.Server.Install().Major))
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("repeat with PGRATCHET_TEST_SEEDS=%d", seed)
			// The test's log would indent the lines, and so change each name that has a newline.
			fmt.Printf("-- The history of seed %d\n%s-- The end of seed %[1]d\n", seed, f.history.Script())
		}
	})
	f.start()
	// Otherwise the first changes meet the set-up and the copy.
	if f.random.IntN(4) > 0 {
		f.catchUp()
	}
	for range 3 {
		stretches[f.random.IntN(len(stretches))](f)
	}
	f.history.Note("cutover")
	f.requireSameAfterCutover(f.running)
}

// live ends with the judge, since a later drop could hide a fault from the last one.
func live(f *followedHistory) {
	for range 2 {
		f.change(1 + f.random.IntN(4))
		f.catchUp()
	}
	f.requireSameDatabase()
}

func backlogged(f *followedHistory) {
	f.catchUp()
	f.history.Note("stop")
	f.running.stop()
	f.change(2 + f.random.IntN(8))
	f.start()
}

func (f *followedHistory) start() {
	f.history.Note("run")
	f.running = f.run("--on-drop", "follow")
	f.running.shownLines = 25
}

func (f *followedHistory) change(rounds int) {
	for range rounds {
		require.NoError(f.t, f.history.Next(f.t.Context()))
	}
}

func (f *followedHistory) catchUp() {
	f.history.Note("wait")
	f.waitFor(f.running)
}
