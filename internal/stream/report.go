package stream

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

const (
	reportInterval = 500 * time.Millisecond
	// reportSpacing keeps a busy stream from sending one report per transaction.
	reportSpacing = 10 * time.Millisecond
	// A silent source is asked for a sign of life after pingAfter.
	pingAfter = 5 * time.Second
)

// Acknowledge lets the source forget everything before the position. It must be durable on the target.
func (s *Stream) Acknowledge(position pg.LSN) {
	s.durable.Store(uint64(position))
	s.report.Wake()
}

func (s *Stream) reportProgress(ctx context.Context) error {
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.report:
		case <-ticker.C:
		case <-ctx.Done():
			_ = s.send(false)
			return ctx.Err()
		}
		wantReply := s.sender.socket.source.Silence() > pingAfter
		if err := s.send(wantReply); err != nil {
			return problem.Retry(fmt.Errorf("report to the source: %w", err))
		}
		_ = await.Pause(ctx, reportSpacing)
	}
}

// send writes a standby status update.
func (s *Stream) send(wantReply bool) error {
	update := []byte{pglogrepl.StandbyStatusUpdateByteID}
	durable := s.durable.Load()
	for range 3 { // Written, flushed and applied.
		update = binary.BigEndian.AppendUint64(update, durable)
	}
	clock := time.Since(time.Unix(pg.Epoch, 0))
	update = append(binary.BigEndian.AppendUint64(update, uint64(clock.Microseconds())), 0)
	if wantReply {
		update[len(update)-1] = 1
	}
	message, err := (&pgproto3.CopyData{Data: update}).Encode(nil)
	if err != nil {
		return err
	}
	_, err = s.sender.conn.Write(message)
	return err
}
