package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vbauerster/mpb/v8"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// terminal keeps the lines that a person would see.
type terminal struct{ pgtest.Output }

// lineOrErase matches a line, or the sequence that moves the cursor up and erases all below it.
var lineOrErase = regexp.MustCompile(`\x1b\[(\d+)A\x1b\[J|[^\x1b\n]*\n`)

func (s *terminal) visible() string {
	var lines []string
	for _, match := range lineOrErase.FindAllStringSubmatch(s.String(), -1) {
		if erased, err := strconv.Atoi(match[1]); err == nil {
			lines = lines[:len(lines)-erased]
		} else {
			lines = append(lines, oneLine(match[0]))
		}
	}
	return strings.Join(lines, "\n")
}

func TestBarsFollowTheCopyAndLeaveOnlyTheLog(t *testing.T) {
	screen := &terminal{}
	d := newDisplay(describeProgress, mpb.WithOutput(screen), mpb.ForceTTY(), mpb.WithAutoRefresh(), mpb.WithRefreshRate(10*time.Millisecond), mpb.WithWidth(100))
	t.Cleanup(d.screen.Shutdown)
	expect := func(lines ...string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.Regexp(c, `\A`+strings.Join(lines, `\n`)+`\z`, screen.visible())
		}, 10*time.Second, 10*time.Millisecond)
	}
	expect("starting")

	orders := subscriber.ObjectStatus{Schema: "public", Name: "orders", State: subscriber.StateCopying, BytesCopied: 1 << 20, BytesTotal: 4 << 20}
	progress := subscriber.Progress{
		Phase: subscriber.PhaseCopying, Connected: true, Objects: 2, BytesDone: 1 << 20, BytesTotal: 8 << 20, Tables: []subscriber.ObjectStatus{orders},
	}
	d.show(progress)
	expect(`all tables \[=+>-+\] 1 MB / 8 MB`, `public.orders \[=+>-+\] 1 MB / 4 MB`, `copying \| 0/2 ready \| lag 0 B, 0.0s`)

	fmt.Fprintln(d.screen, "a line of the log")
	progress.BytesDone, progress.Tables[0].State = 4<<20, subscriber.StateIndexing
	d.show(progress)
	expect("a line of the log", `all tables \[=+>-+\] 4 MB / 8 MB.*`, `copying .* \| indexing public.orders`)

	d.close()
	require.Equal(t, "a line of the log", screen.visible())
}

func TestProgressLine(t *testing.T) {
	for expected, progress := range map[string]subscriber.Progress{
		"starting":                      {},
		"comparing":                     {Phase: subscriber.PhaseComparing},
		"connecting | lag 1m30s | lost": {Phase: subscriber.PhaseStreaming, Health: subscriber.HealthLost, LagSeconds: 90},
		"streaming | lag 1.5 kB, 0.2s": {
			Phase: subscriber.PhaseStreaming, Health: subscriber.HealthHealthy, Connected: true, Ready: 3, Objects: 3, LagBytes: 1536, LagSeconds: 0.2,
		},
		"copying | 1/3 ready | lag 0 B, 0.0s | waiting: pid 4711, in a transaction": {
			Phase: subscriber.PhaseCopying, Connected: true, Ready: 1, Objects: 3, Waiting: "pid 4711,\n  in a transaction",
			Tables: []subscriber.ObjectStatus{{Schema: "public", Name: "orders", State: subscriber.StateIndexing}},
		},
	} {
		assert.Equal(t, expected, describeProgress(progress))
	}
}

func TestPaceIsWithheldUntilItMeansSomething(t *testing.T) {
	assert.Empty(t, describePace(1<<20, 1<<30, shortestWatch-time.Millisecond))
	assert.Empty(t, describePace(0, 1<<30, time.Minute))
	assert.Equal(t, "  2 MB/s  1m0s left", describePace(20<<20, 120<<20, 10*time.Second))
}
