package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// senderTimeout is how soon the source frees the slot of a run that is frozen or cut off,
// unless the connection string sets wal_sender_timeout.
const senderTimeout = "20s"

// ErrPublicationGone is wrapped when a publication was missing for part of the stream.
var ErrPublicationGone = errors.New("a publication was missing for part of the stream")

// Options say what to stream.
type Options struct {
	Slot         string
	Publications []string
	Start        pg.LSN
	// QueueBytes bounds what is held for apply.
	QueueBytes int
	// MessagePrefixes are those of the messages to deliver.
	MessagePrefixes []string
	// Timeline is the source's at the start. A standby can move to another while it streams,
	// and NewTimeline is told so before anything from there is taken.
	Timeline    int32
	NewTimeline func(context.Context, int32) error
}

// Stream is one replication connection.
type Stream struct {
	*Queue
	options  Options
	conn     net.Conn
	socket   *socket
	frontend *pgproto3.Frontend
	decoder  change.Decoder
	// standby is a second connection to a source that began as one, or nil.
	standby *pgconn.PgConn
	// durable is all that is ever reported to the source.
	durable atomic.Uint64
	// report holds at most one request for a status update.
	report chan struct{}
}

// Open starts streaming, which also locks the slot. The caller must Close the stream.
func Open(ctx context.Context, source *pg.Endpoint, options Options) (*Stream, error) {
	s := &Stream{Queue: NewQueue(options.Start, options.QueueBytes), options: options, report: make(chan struct{}, 1)}
	s.durable.Store(uint64(options.Start))
	s.decoder.Prefixes = options.MessagePrefixes
	conn, err := source.ConnectReplication(ctx, func(config *pgconn.Config) {
		config.RuntimeParams["wal_sender_timeout"] = cmp.Or(config.RuntimeParams["wal_sender_timeout"], senderTimeout)
		config.DialFunc = withNearWindow(config.DialFunc)
		config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
			s.socket = &socket{source: r}
			return pgproto3.NewFrontend(s.socket, w)
		}
	})
	if err != nil {
		return nil, err
	}
	err = pglogrepl.StartReplication(ctx, conn, pg.Ident(options.Slot), pglogrepl.LSN(options.Start), pglogrepl.StartReplicationOptions{
		Mode:       pglogrepl.LogicalReplication,
		PluginArgs: []string{"proto_version '1'", "messages 'true'", "publication_names " + pg.Literal(pg.Idents(options.Publications))},
	})
	if err != nil {
		pg.Close(conn)
		return nil, fmt.Errorf("start streaming from slot %s: %w", options.Slot, err)
	}
	if conn.ParameterStatus("in_hot_standby") == "on" {
		if s.standby, err = connectBeside(ctx, source, conn); err != nil {
			pg.Close(conn)
			return nil, err
		}
	}
	// pgconn cannot read and write at once, so the two directions are driven here.
	hijacked, err := conn.Hijack()
	if err != nil {
		s.closeStandby()
		pg.Close(conn)
		return nil, err
	}
	s.conn, s.frontend = hijacked.Conn, hijacked.Frontend
	return s, nil
}

// Close ends the connection.
func (s *Stream) Close() {
	_ = s.conn.Close()
	s.closeStandby()
}

// Run fills the queue and reports progress until ctx ends or the connection fails.
func (s *Stream) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.read(ctx) })
	group.Go(func() error { return s.reportProgress(ctx) })
	group.Go(func() error {
		<-ctx.Done()
		// Wake the reader at once, but leave time for a last report.
		return errors.Join(s.conn.SetReadDeadline(time.Now()), s.conn.SetWriteDeadline(time.Now().Add(time.Second)))
	})
	return group.Wait()
}

func (s *Stream) read(ctx context.Context) error {
	for {
		if err := s.awaitRoom(ctx); err != nil {
			return err
		}
		message, err := s.frontend.Receive()
		if err != nil {
			return problem.Retry(fmt.Errorf("read from the source: %w", err))
		}
		if err := s.handle(message); err != nil {
			return err
		}
	}
}

func (s *Stream) handle(message pgproto3.BackendMessage) error {
	switch message := message.(type) {
	case *pgproto3.CopyData:
		return s.decode(message.Data)
	case *pgproto3.ErrorResponse:
		return s.explain(pgconn.ErrorResponseToPgError(message))
	case *pgproto3.NoticeResponse:
		// From PostgreSQL 18 a missing publication is only this warning, and its changes are dropped.
		if message.Code == pgerrcode.ObjectNotInPrerequisiteState && message.Routine == "LoadPublications" {
			return publicationGone(errors.New(message.Message))
		}
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return problem.Retry(errors.New("the source ended the stream, as it does when it shuts down"))
	}
	return nil
}

func (s *Stream) decode(data []byte) error {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil {
			return err
		}
		if !s.decoder.InTransaction() {
			s.Commit(pg.LSN(keepalive.ServerWALEnd), time.Time{})
		}
		if keepalive.ReplyRequested {
			// A source that is shutting down waits until all it has sent is acknowledged.
			s.Hurry(pg.LSN(keepalive.ServerWALEnd))
			wake(s.report)
		}
		return nil
	}
	if len(data) == 0 || data[0] != pglogrepl.XLogDataByteID {
		return change.ErrMalformed
	}
	record, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil {
		return err
	}
	err = s.decoder.Decode(record.WALData, s.Queue)
	s.socket.backlog = record.ServerTime.Sub(s.decoder.CommitTime()) > backlogAge
	return err
}

func (s *Stream) explain(err *pgconn.PgError) error {
	if err.Code == pgerrcode.UndefinedObject {
		return publicationGone(err)
	}
	if err.Code == pgerrcode.UndefinedFile {
		// The WAL is gone. The next connection finds the slot invalidated, and says what was lost.
		return problem.Retry(err)
	}
	return fmt.Errorf("stream from slot %s: %w", s.options.Slot, err)
}

func publicationGone(err error) error {
	return fmt.Errorf("%w: %w", ErrPublicationGone, err)
}
