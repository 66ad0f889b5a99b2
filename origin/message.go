package origin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Message is one of the application's, between the commit of its transaction and its delivery.
type Message struct {
	ID              int64
	Commit          pg.LSN
	Prefix, Content []byte
}

// A page of messages ends at either bound, and always has at least one.
const (
	messagePageRows  = 1000
	messagePageBytes = 1 << 20
)

// Keep stores messages, in the transaction that moves the position past them.
func (s MessageStore) Keep(ctx context.Context, conn *pgx.Conn, messages []Message) error {
	var batch pgx.Batch
	for _, m := range messages {
		batch.Queue("INSERT INTO pgratchet.message (subscription, lsn, prefix, content) VALUES ($1, $2, $3, coalesce($4, ''::bytea))",
			s.Name, m.Commit, m.Prefix, m.Content)
	}
	return conn.SendBatch(ctx, &batch).Close()
}

// Oldest returns the oldest page of stored messages.
func (s MessageStore) Oldest(ctx context.Context, db pg.Querier) ([]Message, error) {
	return pg.Collect(ctx, db, pgx.RowToStructByPos[Message], `SELECT id, lsn, prefix, content FROM (
			SELECT *, sum(length(content)) OVER (ORDER BY id) - length(content) AS before
			FROM (SELECT * FROM pgratchet.message WHERE subscription = $1 ORDER BY id LIMIT $2) AS oldest
		) AS sized WHERE before < $3 ORDER BY id`, s.Name, messagePageRows, messagePageBytes)
}

// Forget deletes the messages up to and with the given one.
func (s MessageStore) Forget(ctx context.Context, db pg.Querier, last int64) error {
	_, err := db.Exec(ctx, "DELETE FROM pgratchet.message WHERE subscription = $1 AND id <= $2", s.Name, last)
	return err
}
