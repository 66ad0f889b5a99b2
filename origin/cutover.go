package origin

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// ErrCutOver ends a run: the target has taken over.
var ErrCutOver = errors.New("the subscription has been cut over")

// Fence is a database made read-only by default. It is a stored format.
type Fence struct {
	// Previous is the database's own default_transaction_read_only before, or "" if it had none.
	Previous string `json:"previous"`
}

// Cutover is what a cutover that was killed needs in order to be finished or undone. It is a stored format.
type Cutover struct {
	// Fence is nil if the source is not to be fenced.
	Fence   *Fence `json:"fence"`
	Reverse bool   `json:"reverse"`
	// Prepared says that the slow work is done, and that the fence may be up.
	Prepared bool `json:"prepared"`
	// DrainedAt is the marker that the target has reached. ReverseFrom is the target's own position
	// at that time: where the way back starts.
	DrainedAt   pg.LSN `json:"drained_at"`
	ReverseFrom pg.LSN `json:"reverse_from"`
}

// TryLockCutover makes conn the only one that may cut the subscription over, until it closes.
func (s Store) TryLockCutover(ctx context.Context, conn *pgx.Conn) (locked bool, err error) {
	err = conn.QueryRow(ctx, "SELECT pg_try_advisory_lock($1, $2)", cutoverLockClass, s.lockKey()).Scan(&locked)
	return locked, err
}

// SetCutover stores a cutover's progress; nil means that none is under way.
func (s Store) SetCutover(ctx context.Context, db pg.Querier, cutover *Cutover) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET cutover = $2 WHERE name = $1", s.Name, cutover)
	return err
}

// Activate releases a reserved subscription, whose tables are equal as of the position.
// Its stream starts there, so nothing that came the other way comes back.
func (s Store) Activate(ctx context.Context, conn *pgx.Conn, position pg.LSN, targetFence *Fence) error {
	_, err := conn.Exec(ctx, `WITH released AS (
			UPDATE pgratchet.subscription SET reserved = false, way_back = true, phase = $3, target_fence = $4 WHERE name = $1 AND reserved RETURNING name
		), moved AS (
			UPDATE pgratchet.position SET lsn = $2 WHERE subscription IN (TABLE released)
		)
		UPDATE pgratchet.object SET state = $5, lsn1 = $2, lsn2 = $2, lsn3 = $2 WHERE subscription IN (TABLE released) AND kind = $6`,
		s.Name, position, PhaseStreaming, targetFence, Ready, Table)
	return err
}
