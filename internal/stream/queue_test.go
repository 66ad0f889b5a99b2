package stream

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/slot"
)

var changeSize = new(change.Change).Size()

func TestQueueDeliversWholeTransactionsOrPiecesOfOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 8).Draw(t, "limit")
		q := NewQueue(1, limit*changeSize)
		var (
			sent, received []pg.LSN
			// open is the transaction of which pieces have been taken.
			open, position pg.LSN
		)
		take := func() bool {
			batch, ok := q.take(idleInterval)
			require.LessOrEqual(t, len(batch.Changes), limit)
			if ok && batch.End == 0 && open == 0 {
				open = batch.Changes[0].Commit
			}
			for _, c := range batch.Changes {
				require.True(t, open == c.Commit || (open == 0 && c.Commit < batch.End), "a transaction was cut or joined to a piece")
				require.Greater(t, c.Commit, position)
				received = append(received, c.Commit)
			}
			if batch.End != 0 {
				require.True(t, open == 0 || batch.End == open+1, "the last piece must end at its own commit")
				open, position = 0, batch.End
			}
			return ok
		}
		// The reader goes on only while there is room; apply comes by at any time.
		yield := func() {
			if rapid.IntRange(0, 4).Draw(t, "apply") == 0 {
				take()
			}
			for q.full() {
				require.True(t, take(), "a full queue must have something to take")
			}
		}
		sizes := rapid.SliceOfN(rapid.IntRange(0, 12), 1, 12).Draw(t, "transactions")
		for i, size := range sizes {
			commit := pg.LSN(10 * (i + 1))
			dropAfter := rapid.IntRange(1, 24).Draw(t, "dropped and sent again after")
			for queued := 1; queued <= size; queued++ {
				q.Change(change.Change{Commit: commit})
				if yield(); queued == dropAfter && !q.inPieces() {
					q.dropOpen()
					queued, dropAfter = 0, 0
				}
			}
			sent = append(sent, slices.Repeat([]pg.LSN{commit}, size)...)
			q.Commit(commit+1, time.Time{})
			yield()
		}
		take()
		require.Equal(t, sent, received)
		require.Equal(t, pg.LSN(10*len(sizes)+1), position)
	})
}

func TestQueueHoldsBackABarePositionUnlessSomeoneWaits(t *testing.T) {
	for name, c := range map[string]struct {
		before  func(*Queue)
		delay   time.Duration
		barrier bool
	}{
		"idle":                {func(*Queue) {}, idleInterval, false},
		"another's message":   {func(q *Queue) { q.Message("other", nil) }, idleInterval, false},
		"marker":              {func(q *Queue) { q.Message(slot.MarkerPrefix, nil) }, 0, true},
		"hurried":             {func(q *Queue) { q.Hurry(20) }, 0, false},
		"change":              {func(q *Queue) { q.Change(change.Change{Commit: 15}) }, 0, false},
		"change in a backlog": {func(q *Queue) { q.setBehind(true); q.Change(change.Change{Commit: 15}) }, gatherTime, false},
		"marker in a backlog": {func(q *Queue) { q.setBehind(true); q.Message(slot.MarkerPrefix, nil) }, 0, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			q, start := NewQueue(10, 1<<20), time.Now()
			c.before(q)
			q.Commit(20, time.Time{})
			batch, err := q.Take(t.Context())
			require.NoError(t, err)
			require.Equal(t, pg.LSN(20), batch.End, name)
			require.Equal(t, c.barrier, batch.Barrier, name)
			require.Equal(t, c.delay, time.Since(start), name)

			q.Commit(20, time.Time{})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err = q.Take(ctx)
			require.ErrorIs(t, err, context.DeadlineExceeded, "a position is delivered once")
		})
	}
}
