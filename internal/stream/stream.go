package stream

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/stream/backlog"
	"github.com/pgratchet/pgratchet/internal/telemetry"
)

// ErrPublicationGone is wrapped when a publication was missing for part of the stream.
var ErrPublicationGone = errors.New("a publication was missing for part of the stream")

// Never is the BulkAbove that no backlog reaches.
const Never = math.MaxInt64

// Options say what to stream.
type Options struct {
	Slot         string
	Publications []string
	Start        pg.LSN
	// QueueBytes bounds what is held for apply.
	QueueBytes int
	// BulkAbove is the backlog, in bytes of WAL, from which it is fetched in bulk, or Never.
	BulkAbove int64
	// Flushed is the source's position at the start.
	Flushed  pg.LSN
	Observer *telemetry.Observer
	// MessagePrefixes are those of the messages to deliver.
	MessagePrefixes []string
	// Timeline is the source's at the start. A standby can move to another while it streams,
	// and NewTimeline is told so before anything from there is taken.
	Timeline    int32
	NewTimeline func(context.Context, int32) error
}

// Stream is a slot's changes, from a walsender or, when that falls behind, in chunks.
type Stream struct {
	*Queue
	source  *pg.Endpoint
	options Options
	sender  *sender
	decoder change.Decoder
	// standby is a second connection to a source that began as one, or nil.
	standby *pgconn.PgConn
	// durable is all that is ever reported to the source.
	durable atomic.Uint64
	// report asks for a status update.
	report await.Signal
	pace   pace
	// nextBulk is the earliest time to consider chunks again.
	nextBulk time.Time
}

// Open starts streaming, which also locks the slot. The caller must Close the stream.
func Open(ctx context.Context, source *pg.Endpoint, options Options) (s *Stream, err error) {
	s = &Stream{Queue: NewQueue(options.Start, options.QueueBytes), source: source, options: options, report: await.NewSignal()}
	s.durable.Store(uint64(options.Start))
	s.decoder.Prefixes = options.MessagePrefixes
	if s.sender, err = s.openSender(ctx, options.Start); err != nil {
		return nil, err
	}
	if s.sender.standby {
		s.standby, err = connectBeside(ctx, source, s.sender.pid)
		if err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Close ends the connections.
func (s *Stream) Close() {
	s.sender.close()
	if s.standby != nil {
		pg.Close(s.standby)
	}
}

// Run fills the queue and reports progress until ctx ends or a connection fails.
func (s *Stream) Run(ctx context.Context) error {
	for {
		fetcher, err := s.follow(ctx)
		if err != nil {
			return err
		}
		if err := s.catchUp(ctx, fetcher); err != nil {
			return err
		}
	}
}

// follow reads the walsender, and returns a fetcher once chunks would be faster.
func (s *Stream) follow(ctx context.Context) (fetcher *backlog.Fetcher, err error) {
	errBehind := errors.New("the walsender has fallen behind")
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.reportProgress(ctx) })
	group.Go(func() error {
		<-ctx.Done()
		return s.sender.interrupt()
	})
	group.Go(func() error {
		for {
			waited, err := s.awaitRoom(ctx)
			if err != nil {
				return err
			}
			s.pace.stalled += waited
			fetcher = s.fetcherIfFaster(ctx)
			if fetcher != nil {
				return errBehind
			}
			if err := s.receive(); err != nil {
				return err
			}
		}
	})
	err = group.Wait()
	if errors.Is(err, errBehind) {
		return fetcher, nil
	}
	if fetcher != nil {
		fetcher.Close()
	}
	return nil, err
}
