package slot

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
)

func TestClassify(t *testing.T) {
	stored := Stored{Timeline: 2, Position: 100, Furthest: 120}
	same := History{Timeline: 2, Flushed: 200}
	forkedAt := func(fork pg.LSN) History {
		return History{Timeline: 3, Flushed: 200, Forks: map[int32]pg.LSN{1: 10, 2: fork}}
	}
	at := func(confirmed pg.LSN) *Slot { return &Slot{Plugin: Plugin, ThisDatabase: true, Confirmed: confirmed} }
	for name, c := range map[string]struct {
		history History
		slot    *Slot
		want    *Gap
	}{
		"slot behind":              {same, at(99), nil},
		"slot at the position":     {same, at(100), nil},
		"slot past it":             {same, at(101), &Gap{"advanced", 100, 101, false}},
		"no slot":                  {same, nil, &Gap{"dropped", 100, 200, false}},
		"another plugin":           {same, &Slot{Plugin: "wal2json", ThisDatabase: true}, &Gap{"another use", 100, 200, false}},
		"another database":         {same, &Slot{Plugin: Plugin}, &Gap{"another use", 100, 200, false}},
		"invalidated":              {same, &Slot{Plugin: Plugin, ThisDatabase: true, Invalidated: "wal_removed"}, &Gap{"wal_removed", 100, 200, false}},
		"WAL ends at a copy":       {History{Timeline: 2, Flushed: 120}, at(100), nil},
		"WAL ends before a copy":   {History{Timeline: 2, Flushed: 119}, at(100), &Gap{"restored", 119, 120, true}},
		"forked at a copy":         {forkedAt(120), at(100), nil},
		"forked before a copy":     {forkedAt(119), at(100), &Gap{"promoted", 119, 120, true}},
		"forked, and no slot":      {forkedAt(50), nil, &Gap{"promoted", 50, 120, true}},
		"back on an older history": {History{Timeline: 1, Flushed: 200}, at(100), &Gap{"restored", 0, 120, true}},
	} {
		t.Run(name, func(t *testing.T) {
			got := Classify(stored, c.history, c.slot)
			if got != nil && c.want != nil {
				require.Contains(t, got.Reason, c.want.Reason)
				got.Reason = c.want.Reason
			}
			require.Equal(t, c.want, got)
		})
	}
}

func TestParseHistory(t *testing.T) {
	require.Equal(t, map[int32]pg.LSN{1: 0x3000158, 2: 1<<32 + 0xA0},
		parseHistory("1\t0/3000158\tno recovery target specified\n\n# a comment\n2\t1/A0\tat restore point \"x\"\n"))
}
