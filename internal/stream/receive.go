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
)

// receive takes one message from the walsender.
func (s *Stream) receive() error {
	message, err := s.sender.frontend.Receive()
	if err != nil {
		return problem.Retry(fmt.Errorf("read from the source: %w", err))
	}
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
			s.report.Wake()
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
	s.noteMessage(record)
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
