package clone

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/origin"
)

// shownTables is how many of those under way are told of.
const shownTables = 8

// tracker knows how far each table is. It is safe for concurrent use.
type tracker struct {
	mutex  sync.Mutex
	phase  origin.Phase
	tables []*table
}

func (k *tracker) begin(phase origin.Phase, tables []*table) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.phase, k.tables = phase, slices.Clone(tables)
}

func (k *tracker) update(t *table, change func(*origin.Object)) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	change(&t.progress)
}

func (k *tracker) advance(t *table, to origin.State) {
	k.update(t, func(o *origin.Object) { o.State = to })
}

func (k *tracker) read() (origin.Phase, origin.Progress) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	sum := origin.Progress{Objects: len(k.tables)}
	for _, t := range k.tables {
		o := t.progress
		sum.RowsCopied, sum.BytesCopied, sum.Bytes = sum.RowsCopied+o.RowsCopied, sum.BytesCopied+o.BytesCopied, sum.Bytes+o.Bytes
		if o.State == origin.Ready {
			sum.Ready++
		} else if o.State != origin.Registered {
			sum.UnderWay = append(sum.UnderWay, o)
		}
	}
	slices.SortStableFunc(sum.UnderWay, func(a, b origin.Object) int { return cmp.Compare(b.Bytes, a.Bytes) })
	sum.UnderWay = sum.UnderWay[:min(len(sum.UnderWay), shownTables)]
	return cmp.Or(k.phase, origin.PhaseSetup), sum
}

// logInterval is how often a log that nobody watches is told of progress.
const logInterval = 30 * time.Second

func (c *cloner) tellProgress(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var ticker sync.WaitGroup
	ticker.Go(func() {
		for logged := time.Now(); await.Pause(ctx, time.Second) == nil; {
			phase, progress := c.tracker.read()
			c.Progress(phase, progress)
			if time.Since(logged) > logInterval {
				logged = time.Now()
				c.Observer.Log.Info("progress", "ready", progress.Ready, "of", progress.Objects, "bytes", progress.BytesCopied, "of_bytes", progress.Bytes)
			}
		}
	})
	return func() {
		cancel()
		ticker.Wait()
	}
}
