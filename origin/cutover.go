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

// SetCutover stores a cutover's progress; nil means that none is under way.
func (s Store) SetCutover(ctx context.Context, db pg.Querier, cutover *Cutover) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET cutover = $2 WHERE name = $1", s.Name, cutover)
	return err
}

// Activate releases a reserved subscription, whose tables are equal as of the position.
// Its stream starts there, so nothing that came the other way comes back.
func (s Store) Activate(ctx context.Context, conn *pgx.Conn, position pg.LSN, targetFence *Fence) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		released, err := tx.Exec(ctx, `UPDATE pgratchet.subscription SET reserved = false, way_back = true, target_fence = $2
			WHERE name = $1 AND reserved`, s.Name, targetFence)
		if err != nil || released.RowsAffected() == 0 {
			return err
		}
		_, err = tx.Exec(ctx, `WITH moved AS (UPDATE pgratchet.position SET lsn = $2 WHERE subscription = $1)
			UPDATE pgratchet.object SET state = $3, lsn1 = $2, lsn2 = $2, lsn3 = $2 WHERE subscription = $1 AND kind = $4`,
			s.Name, position, Ready, Table)
		if err != nil {
			return err
		}
		return s.Transition(ctx, tx, SchemaComplete)
	})
}
