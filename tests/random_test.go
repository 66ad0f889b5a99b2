package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/pgratchettest"
)

// TestRandomWorkloadsEndEqual runs fixed seeds, or those listed in PGRATCHET_TEST_SEEDS.
func TestRandomWorkloadsEndEqual(t *testing.T) {
	t.Parallel()
	forEachSeed(t, 4, func(t *testing.T, seed uint64) { replicateRandomly(newPair(t), seed) })
}

// forEachSeed runs the seeds from 1 to count in parallel, half of them with -short, or those listed in PGRATCHET_TEST_SEEDS.
func forEachSeed(t *testing.T, count int, test func(t *testing.T, seed uint64)) {
	seeds := strings.Fields(os.Getenv("PGRATCHET_TEST_SEEDS"))
	if testing.Short() {
		count = (count + 1) / 2
	}
	if len(seeds) == 0 {
		for seed := range count {
			seeds = append(seeds, strconv.Itoa(seed+1))
		}
	}
	for _, text := range seeds {
		seed, err := strconv.ParseUint(text, 10, 64)
		require.NoError(t, err)
		t.Run("seed "+text, func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
}

// replicateRandomly varies where batches end: by the memory they may take, by how a backlog is read, and by stopping and starting.
// The last run starts with every table ready, and takes every path that there is.
func replicateRandomly(p *pair, seed uint64) {
	var history strings.Builder
	p.t.Cleanup(func() {
		if p.t.Failed() {
			p.t.Logf("repeat with PGRATCHET_TEST_SEEDS=%d\n%s", seed, &history)
		}
	})
	w := &randomWorkload{Rand: rand.New(rand.NewPCG(seed, 0))}
	exec := func(sql string) {
		sql = "BEGIN;\n" + sql + "COMMIT;\n"
		history.WriteString(sql)
		p.source.Exec(sql)
	}
	write := func() {
		for range 3 + w.IntN(10) {
			exec(w.transaction())
		}
		for _, sql := range w.awkwardTransactions() {
			exec(sql)
		}
	}
	exec(w.schema() + awkwardSchema)
	for round := range 4 {
		write()
		flags := []string{"--max-memory", pickOne(w, "16kB", "100kB", "1MB", "256MB"), "--bulk-above", pickOne(w, "1", "never")}
		flags = append(flags, "--read-ahead", pickOne(w, "auto", "always", "never"))
		if round == 3 {
			flags = append(flags, everyPathFlags...)
		}
		fmt.Fprintln(&history, "-- run", strings.Join(flags, " "))
		run := p.run(flags...)
		if round == 0 {
			p.target.Await("SELECT EXISTS (TABLE pgratchet.position)")
		}
		if write(); round >= 2 || w.IntN(2) == 0 {
			p.waitFor(run)
			require.Equal(p.t, contents(p.source), contents(p.target))
		}
		if round == 3 {
			pgratchettest.RequireEqual(p.t, p.config)
			requireEveryPath(run)
		}
		require.True(p.t, run.alive(), "the run ended")
		run.kill()
	}
}
