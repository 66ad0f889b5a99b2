package stream

import (
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/stream/wire"
)

// receive takes one message from the walsender.
func (s *Stream) receive() error {
	message, err := s.sender.receiver.Receive()
	if err != nil {
		return problem.Retry(fmt.Errorf("read from the source: %w", err))
	}
	switch message := message.(type) {
	case *pgproto3.CopyData:
		return s.decode(message.Data)
	case *pgproto3.ErrorResponse:
		return s.explain(pgconn.ErrorResponseToPgError(message))
	case *pgproto3.NoticeResponse:
		if wire.MissingPublication(message.Code, message.Routine) {
			return publicationGone(errors.New(message.Message))
		}
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return problem.Retry(errors.New("the source ended the stream, as it does when it shuts down"))
	}
	return nil
}

func (s *Stream) decode(data []byte) error {
	if len(data) == 0 {
		return change.ErrMalformed
	}
	switch data[0] {
	case pglogrepl.XLogDataByteID:
		return s.decodeRecord(data[1:])
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		return s.decodeKeepalive(data[1:])
	}
	return change.ErrMalformed
}

func (s *Stream) decodeRecord(data []byte) error {
	record, err := pglogrepl.ParseXLogData(data)
	if err != nil {
		return err
	}
	if err := s.decoder.Decode(record.WALData, s.Queue); err != nil {
		return err
	}
	s.noteMessage(record)
	return nil
}

func (s *Stream) decodeKeepalive(data []byte) error {
	keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data)
	if err != nil {
		return err
	}
	sent := pg.LSN(keepalive.ServerWALEnd)
	// The position goes through apply like a commit, so it is stored before it is acknowledged.
	if !s.decoder.InTransaction() {
		s.Commit(sent, time.Time{})
		// A walsender sends one of these when it has nothing more.
		s.setBehind(false)
	}
	if keepalive.ReplyRequested {
		// A source that is shutting down waits until all it has sent is acknowledged.
		s.Hurry(sent)
		s.report.Wake()
	}
	return nil
}

func (s *Stream) explain(err *pgconn.PgError) error {
	if err.Code == pgerrcode.UndefinedObject {
		return publicationGone(err)
	}
	if err.Code == pgerrcode.UndefinedFile {
		// The WAL is gone. The next connection finds the slot invalidated, and says what was lost.
		return problem.Retry(err)
	}
	if pg.TooLarge(err) {
		return &problem.Problem{
			Object: "slot " + s.options.Slot, Err: err,
			Cause: "has a change that the source cannot send, since as text it exceeds 1 GB, as a bytea of 512 MB does",
			Fix: "the slot cannot get past it: make the value smaller or delete its row, run SELECT pg_drop_replication_slot(" +
				pg.Literal(s.options.Slot) + ") on the source, and run again with --on-slot-lost recover",
		}
	}
	return fmt.Errorf("stream from slot %s: %w", s.options.Slot, err)
}

func publicationGone(err error) error {
	return fmt.Errorf("%w: %w", ErrPublicationGone, err)
}
