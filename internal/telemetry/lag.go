package telemetry

import (
	"slices"
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
)

const (
	// blindAfter is how long the source may go unseen before it is assumed to have moved.
	blindAfter = 3 * time.Second
	maxSamples = 1024
)

// Lag tells how far the target is behind. Commit times cannot: they stand still on an idle source,
// and come from another clock. So the lag is the age of the oldest sampled source position that the
// target has not reached. It is not safe for concurrent use.
type Lag struct {
	source, applied pg.LSN
	// seen is when the source was last sampled.
	seen time.Time
	// ahead holds the samples past applied, oldest first.
	ahead []sample
}

type sample struct {
	position pg.LSN
	at       time.Time
}

// NewLag starts from a position that was the source's too at the given time.
func NewLag(applied pg.LSN, current time.Time) *Lag {
	return &Lag{source: applied, applied: applied, seen: current}
}

// Sample notes where the source is.
func (l *Lag) Sample(source pg.LSN, now time.Time) {
	at := now
	if now.Sub(l.seen) > blindAfter {
		at = l.seen
	}
	if source < l.source {
		// After a failover, positions of the old history would never be reached.
		l.ahead = slices.DeleteFunc(l.ahead, func(s sample) bool { return s.position > source })
	}
	l.source, l.seen = source, now
	if source <= l.applied || (len(l.ahead) > 0 && l.ahead[len(l.ahead)-1].position == source) {
		return
	}
	if len(l.ahead) == maxSamples {
		// Each pair becomes its later position at its earlier time, which never understates the lag.
		for i := range maxSamples / 2 {
			l.ahead[i] = sample{l.ahead[2*i+1].position, l.ahead[2*i].at}
		}
		l.ahead = l.ahead[:maxSamples/2]
	}
	l.ahead = append(l.ahead, sample{source, at})
}

// Reach notes where the target is.
func (l *Lag) Reach(applied pg.LSN) {
	l.applied = applied
	for len(l.ahead) > 0 && l.ahead[0].position <= applied {
		l.ahead = l.ahead[1:]
	}
}

// Bytes returns the WAL between the target and the last sample.
func (l *Lag) Bytes() int64 { return l.source.BytesAfter(l.applied) }

// Age returns the lag in time. It grows while the source cannot be seen.
func (l *Lag) Age(now time.Time) time.Duration {
	if len(l.ahead) > 0 {
		return now.Sub(l.ahead[0].at)
	}
	if unseen := now.Sub(l.seen); unseen > blindAfter {
		return unseen
	}
	return 0
}
