package stream

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/internal/stream/backlog"
)

const (
	// lateAfter is how long after its commit a transaction must be sent for the backlog to be measured.
	lateAfter = time.Second
	// The backlog is measured again after smallPause, or after failurePause if anything else spoke against chunks.
	smallPause, failurePause = 2 * time.Second, time.Minute
	// longestRepeat is the most WAL that an open transaction may span, to be dropped and fetched again.
	longestRepeat = 64 << 20
)

// noteMessage measures the pace while the stream is behind, and starts afresh when it is not.
func (s *Stream) noteMessage(record pglogrepl.XLogData) {
	late, left := record.ServerTime.Sub(s.decoder.CommitTime()) > lateAfter, s.options.Flushed.BytesAfter(pg.LSN(record.WALStart))
	if !s.decoder.InTransaction() {
		s.setBehind(late || left > 0)
	}
	if late || left > s.options.BulkAbove {
		s.pace.note(record.WALData)
	} else {
		s.pace = pace{}
	}
}

// fetcherIfFaster returns a fetcher if the stream is far behind and the walsender is the limit, and otherwise nil.
// With a fetcher, the open transaction has been dropped: the first chunk brings it again.
func (s *Stream) fetcherIfFaster(ctx context.Context) *backlog.Fetcher {
	if s.options.BulkAbove == Never || !s.pace.sampled(s.options.BulkAbove) || time.Now().Before(s.nextBulk) {
		return nil
	}
	if s.decoder.InTransaction() && (s.inPieces() || s.decoder.OpenCommit().BytesAfter(s.end()) > longestRepeat) {
		return nil
	}
	judged := s.pace
	s.pace = pace{}
	if !judged.heldBackByMessages(time.Now()) {
		s.nextBulk = time.Now().Add(smallPause)
		return nil
	}
	fetcher, err := backlog.Open(ctx, s.source, backlog.Options{
		Slot: s.options.Slot, PluginOptions: s.pluginOptions(), Least: s.options.BulkAbove, Observer: s.options.Observer,
	})
	if err != nil {
		s.postponeBulk(ctx, err)
		return nil
	}
	if err := fetcher.Check(ctx, s.sender.pid, s.end()); err != nil {
		fetcher.Close()
		s.postponeBulk(ctx, err)
		return nil
	}
	s.dropOpen()
	s.decoder.Abandon()
	return fetcher
}

func (s *Stream) postponeBulk(ctx context.Context, reason error) {
	s.nextBulk = time.Now().Add(smallPause)
	if !errors.Is(reason, backlog.ErrNoGain) && ctx.Err() == nil {
		s.nextBulk = time.Now().Add(failurePause)
		s.options.Observer.Log.Info("the backlog is streamed rather than fetched in bulk", "because", reason)
	}
}

// catchUp lets the walsender go, reads chunks, and returns with a new walsender.
func (s *Stream) catchUp(ctx context.Context, fetcher *backlog.Fetcher) error {
	defer fetcher.Close()
	s.sender.close()
	s.setBehind(true)
	s.options.Observer.Log.Info("fetching the backlog in bulk", "from", s.end())
	err := fetcher.Drain(ctx, s.end(), backlogSink{s})
	s.setBehind(false)
	_, declined := errors.AsType[backlog.Declined](err)
	if !declined || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if err := s.streamAgain(ctx, fetcher); err != nil {
		// The slot may have been moved or dropped. Connecting again checks it for a gap.
		return problem.Retry(err)
	}
	s.postponeBulk(ctx, err)
	return nil
}

// backlogSink queues a backlog's transactions.
type backlogSink struct{ stream *Stream }

func (b backlogSink) Decode(ctx context.Context, message []byte) error {
	if err := b.stream.decoder.Decode(message, b.stream.Queue); err != nil {
		return err
	}
	_, err := b.stream.awaitRoom(ctx)
	return err
}

func (b backlogSink) Reached(position pg.LSN) { b.stream.Commit(position, time.Time{}) }
func (b backlogSink) Durable() pg.LSN         { return pg.LSN(b.stream.durable.Load()) }

// streamAgain starts a walsender once all that was fetched is durable, so that the slot can be moved there first.
func (s *Stream) streamAgain(ctx context.Context, fetcher *backlog.Fetcher) error {
	start := s.end()
	s.Hurry(start)
	for pg.LSN(s.durable.Load()) < start {
		select {
		case <-s.report:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	// An advance brings restart_lsn only as far as the advance before it. So the slot is advanced
	// twice, or the walsender would read the WAL of the last chunks again.
	for _, position := range []pg.LSN{start - 1, start} {
		if err := fetcher.Advance(ctx, position); err != nil {
			return err
		}
	}
	s.options.Observer.Log.Info("streaming again", "from", start)
	return slot.WhenReleased(ctx, func() error {
		reopened, err := s.openSender(ctx, start)
		if err != nil {
			return err
		}
		s.sender = reopened
		return fetcher.RequireSender(ctx, reopened.pid, start)
	})
}
