package backlog

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
)

const start pg.LSN = 10<<30 + 8

func healthy(backlog int64) survey {
	return survey{Flushed: start + pg.LSN(backlog), Restart: start, Confirmed: start, Version: 180000, FreeSlots: 2}
}

func TestAllows(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*survey)
		refusal string
	}{
		"just enough":             {func(*survey) {}, ""},
		"a byte too little":       {func(s *survey) { s.Flushed-- }, "keeps up"},
		"standby":                 {func(s *survey) { s.Standby = true }, "standby"},
		"synchronized standbys":   {func(s *survey) { s.AwaitsStandbys = true }, "synchronized_standby_slots"},
		"synchronous":             {func(s *survey) { s.Synchronous = true }, "synchronous_standby_names"},
		"idle timeout":            {func(s *survey) { s.DropsIdleSlots = true }, "idle_replication_slot_timeout"},
		"flushed inside a record": {func(s *survey) { s.Flushed = start - 8 + 8192 }, "keeps up"},
		"17.4":                    {func(s *survey) { s.Version = 170004 }, "minor version"},
		"17.5":                    {func(s *survey) { s.Version = 170005 }, ""},
		"14.17":                   {func(s *survey) { s.Version = 140017 }, "minor version"},
		"the last slot":           {func(s *survey) { s.FreeSlots = 1 }, "free replication slots"},
		"the longest reread":      {func(s *survey) { s.Restart -= longestReread }, ""},
		"a longer one":            {func(s *survey) { s.Restart -= longestReread + 1 }, "long transaction"},
	} {
		now := healthy(1000)
		c.change(&now)
		if err := now.allows(start, 1000); c.refusal == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, c.refusal, name)
		}
	}
}

func TestChunksCoverTheBacklogOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		least := 1 + random.Int64N(1<<random.IntN(27))
		now, p := healthy(least+random.Int64N(1<<random.IntN(36))), planner{least: least, next: start}
		now.Flushed |= 1
		reached := start
		for reached < now.Flushed {
			now.Restart = reached - pg.LSN(random.Int64N(min(1<<20, now.Flushed.BytesAfter(reached))))
			from, to, err := p.plan(now)
			require.NoError(t, err)
			require.Equal(t, reached, from)
			require.Greater(t, to, from)
			require.LessOrEqual(t, to.BytesAfter(from), int64(largestSpan*3/2))
			require.True(t, to == now.Flushed || to%largestPage == 0, to)
			reached = to
		}
		require.Equal(t, now.Flushed, reached)
		now.Flushed += pg.LSN(least - 1)
		_, _, err := p.plan(now)
		require.ErrorIs(t, err, ErrNoGain)
	}
}

func TestWhatEndsChunks(t *testing.T) {
	for name, c := range map[string]struct {
		note func(*planner)
		want error
	}{
		"a short wait":                 {func(p *planner) { p.noteWait(4*time.Second, time.Millisecond) }, nil},
		"a long wait for a slow chunk": {func(p *planner) { p.noteWait(time.Minute, 20*time.Second) }, nil},
		"a long wait":                  {func(p *planner) { p.noteWait(time.Minute, 10*time.Second) }, errTargetBound},
		"a small chunk that expands":   {func(p *planner) { p.noteSize(harmlessSize, 1) }, nil},
		"a large one that hardly does": {func(p *planner) { p.noteSize(300<<20, 100<<20) }, nil},
		"a large one that expands":     {func(p *planner) { p.noteSize(301<<20, 100<<20) }, errExpanding},
	} {
		p := planner{least: 1, next: start}
		c.note(&p)
		_, _, err := p.plan(healthy(1 << 30))
		require.Equal(t, c.want, err, name)
	}
}

func TestRemainderShorterThanItsRereadIsStreamed(t *testing.T) {
	now := healthy(10<<20 + 1)
	now.Restart -= 11 << 20
	_, _, err := (&planner{least: 1 << 20, next: start}).plan(now)
	require.ErrorIs(t, err, ErrNoGain)
}
