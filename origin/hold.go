package origin

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Hold is another process's request that apply stand still.
type Hold struct {
	Holder string
	// Until is the position to go to and stay at, or zero for wherever apply is.
	Until pg.LSN
	// Granted says that apply has heard.
	Granted bool
}

// Request makes or renews a holder's request for a time. It reports false while another holder's is in force.
func (s HoldStore) Request(ctx context.Context, db pg.Querier, holder string, until pg.LSN, lifetime time.Duration) (bool, error) {
	tag, err := db.Exec(ctx, `WITH made AS (
			INSERT INTO pgratchet.hold AS h VALUES ($1, $2, nullif($3, '0/0'::pg_lsn), false, now() + $4)
			ON CONFLICT (subscription) DO UPDATE
				SET holder = excluded.holder, until = excluded.until, granted = false, expires_at = excluded.expires_at
				WHERE h.holder = excluded.holder OR h.expires_at < now()
			RETURNING 1)
		SELECT pg_notify($5, $1) FROM made`, s.Name, holder, until, lifetime, channel)
	return tag.RowsAffected() == 1, err
}

// Current returns the request in force, or the zero value.
func (s HoldStore) Current(ctx context.Context, db pg.Querier) (hold Hold, err error) {
	err = db.QueryRow(ctx, "SELECT holder, until, granted FROM pgratchet.hold WHERE subscription = $1 AND expires_at >= now()",
		s.Name).Scan(&hold.Holder, &hold.Until, &hold.Granted)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return hold, err
}

// Grant tells a holder that apply has heard.
func (s HoldStore) Grant(ctx context.Context, db pg.Querier, hold Hold) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.hold SET granted = true WHERE subscription = $1 AND holder = $2 AND coalesce(until, '0/0') = $3",
		s.Name, hold.Holder, hold.Until)
	return err
}

// Release withdraws a holder's request.
func (s HoldStore) Release(ctx context.Context, db pg.Querier, holder string) error {
	_, err := db.Exec(ctx, `WITH gone AS (DELETE FROM pgratchet.hold WHERE subscription = $1 AND holder = $2) SELECT pg_notify($3, $1)`,
		s.Name, holder, channel)
	return err
}
