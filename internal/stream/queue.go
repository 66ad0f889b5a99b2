package stream

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/slot"
)

// idleInterval spaces out batches that only move the position. Storing one writes WAL, which
// moves the position again when both databases share a server.
const idleInterval = time.Second

// gatherTime is how long a batch may go on growing while the stream is behind. A larger one folds better, and costs one commit.
const gatherTime = 50 * time.Millisecond

// Queue gathers what has been decoded until apply takes it: much under a backlog,
// a single transaction when apply is waiting.
type Queue struct {
	limit       int
	ready, room await.Signal
	// takenAt belongs to apply, and is when it took the last batch.
	takenAt time.Time

	mutex sync.Mutex
	// batch.Changes[:whole] belong to committed transactions, and the rest to the open one.
	batch             change.Batch
	whole             int
	bytes, wholeBytes int
	openBarrier       bool
	// split is set from the first piece of a large transaction until its last is taken.
	split bool
	// behind says that more is known to follow at once.
	behind bool
	// taken is the end of the last batch, and wanted a position that someone is waiting for.
	taken, wanted pg.LSN
	// large are the large changes of the last batch. The reader waits until they are freed, or it would bring in the next beside them.
	large []*change.Change
}

// NewQueue returns a queue that holds about limit bytes, for a stream that starts at start.
func NewQueue(start pg.LSN, limit int) *Queue {
	return &Queue{limit: limit, taken: start, takenAt: time.Now(), ready: await.NewSignal(), room: await.NewSignal()}
}

// Change implements change.Sink.
func (q *Queue) Change(c change.Change) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.batch.Changes = append(q.batch.Changes, c)
	q.bytes += c.Size()
}

// Message implements change.Sink.
func (q *Queue) Message(prefix string, _ []byte) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.openBarrier = q.openBarrier || prefix == slot.MarkerPrefix
}

// Commit implements change.Sink. Between transactions it also takes a keepalive's position, with no time.
func (q *Queue) Commit(end pg.LSN, at time.Time) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if end <= max(q.taken, q.batch.End) {
		return
	}
	q.batch.End, q.whole, q.wholeBytes = end, len(q.batch.Changes), q.bytes
	q.batch.Barrier, q.openBarrier = q.batch.Barrier || q.openBarrier, false
	if !at.IsZero() {
		q.batch.CommitTime = at
	}
	if q.due(0) {
		q.ready.Wake()
	}
}

// setBehind is told whether the messages that follow are part of a backlog.
func (q *Queue) setBehind(behind bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.behind && !behind {
		q.ready.Wake()
	}
	q.behind = behind
}

// end returns the position after the last whole transaction that was queued.
func (q *Queue) end() pg.LSN {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return max(q.taken, q.batch.End)
}

// inPieces reports whether apply has taken part of the open transaction. Apply takes a first piece only from a full queue.
func (q *Queue) inPieces() bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.split
}

// dropOpen forgets the open transaction's changes. The queue must not be full, nor the transaction in pieces.
func (q *Queue) dropOpen() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.batch.Changes, q.bytes, q.openBarrier = q.batch.Changes[:q.whole], q.wholeBytes, false
}

// Hurry has the position delivered as soon as it is reached, even if no change comes with it.
func (q *Queue) Hurry(position pg.LSN) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.wanted = max(q.wanted, position)
	q.ready.Wake()
}

// due reports whether apply should get a batch now, so long after the last.
func (q *Queue) due(waited time.Duration) bool {
	switch {
	case q.batch.End == 0:
		return q.full()
	case q.batch.Barrier || q.taken < q.wanted || q.full():
		return true
	case q.whole > 0:
		return !q.behind || waited >= gatherTime
	}
	return waited >= idleInterval
}

// full reports whether the reader must wait. It does after the last piece of a transaction too, so that no other joins that piece.
func (q *Queue) full() bool { return q.bytes >= q.limit || (q.split && q.batch.End != 0) }

// awaitRoom blocks the reader while the queue is full, and returns for how long.
func (q *Queue) awaitRoom(ctx context.Context) (waited time.Duration, err error) {
	for {
		q.mutex.Lock()
		full := q.full() || len(q.large) > 0
		q.mutex.Unlock()
		if !full {
			return waited, nil
		}
		q.ready.Wake()
		started := time.Now()
		select {
		case <-q.room:
			waited += time.Since(started)
		case <-ctx.Done():
			return waited, ctx.Err()
		}
	}
}

// Take waits for whole transactions, for a piece of one that fills the queue, or for a new position.
// The large changes of the batch before lose their tuples.
func (q *Queue) Take(ctx context.Context) (change.Batch, error) {
	q.freeLarge()
	ticker := time.NewTicker(gatherTime)
	defer ticker.Stop()
	for {
		batch, ok := q.take(time.Since(q.takenAt))
		if ok {
			q.takenAt = time.Now()
			q.room.Wake()
			return batch, nil
		}
		select {
		case <-q.ready:
		case <-ticker.C:
		case <-ctx.Done():
			return change.Batch{}, ctx.Err()
		}
	}
}

// take returns the batch, if one is due.
func (q *Queue) take(waited time.Duration) (change.Batch, bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if !q.due(waited) {
		return change.Batch{}, false
	}
	batch := q.batch
	q.split = batch.End == 0
	if q.split {
		q.whole, q.wholeBytes = len(batch.Changes), q.bytes
	} else {
		q.taken = batch.End
	}
	// The next batch is likely to be as large as this one.
	q.batch = change.Batch{Changes: append(make([]change.Change, 0, len(batch.Changes)), batch.Changes[q.whole:]...)}
	batch.Changes = slices.Clip(batch.Changes[:q.whole])
	for i := 0; q.wholeBytes >= pg.LargeBytes && i < len(batch.Changes); i++ {
		if c := &batch.Changes[i]; c.Large() {
			q.large = append(q.large, c)
		}
	}
	q.bytes, q.whole, q.wholeBytes = q.bytes-q.wholeBytes, 0, 0
	return batch, true
}

// freeLarge cuts the tuples loose, since apply holds on to a transaction's first piece until its last is written.
func (q *Queue) freeLarge() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.large) == 0 {
		return
	}
	for _, c := range q.large {
		c.Old, c.New = nil, nil
	}
	q.large = nil
	pg.FreeLarge()
	q.room.Wake()
}
