package origin

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// channel carries a subscription's name whenever there is news for its run.
const channel = "pgratchet"

// Nudge tells the run to look at its state now.
func (s Store) Nudge(ctx context.Context, db pg.Querier) error {
	_, err := db.Exec(ctx, "SELECT pg_notify($1, $2)", channel, s.Name)
	return err
}

// Listen subscribes conn to nudges.
func Listen(ctx context.Context, conn *pgx.Conn) error {
	return pg.Script(ctx, conn, "LISTEN "+channel)
}

// AwaitNudge returns after a nudge, or after the duration.
func AwaitNudge(ctx context.Context, conn *pgx.Conn, atMost time.Duration) error {
	brief, cancel := context.WithTimeout(ctx, atMost)
	defer cancel()
	if _, err := conn.WaitForNotification(brief); err != nil && brief.Err() == nil {
		return err
	}
	return ctx.Err()
}
