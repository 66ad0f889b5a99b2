package origin

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// ErrCutOver ends a run: the target has taken over.
var ErrCutOver = errors.New("the subscription has been cut over")

// Fence is a database made read-only by default. It is a stored format.
type Fence struct {
	// Previous is the database's own default_transaction_read_only before, or "" if it had none.
	Previous string `json:"previous"`
	// Shared says that an earlier cutover had put it up, triggers and all, so that nothing of it is this one's to undo.
	Shared bool `json:"shared,omitempty"`
}

// Cutover is what a cutover that was killed needs in order to be finished or undone. It is a stored format.
type Cutover struct {
	// Fence is nil if the source is not to be fenced.
	Fence   *Fence `json:"fence"`
	Reverse bool   `json:"reverse"`
	// Step is the furthest that has been begun. Format 1 has none, and says only whether it was Prepared: whether the fence may be up.
	Step     string `json:"step,omitempty"`
	Prepared bool   `json:"prepared"`
	// DrainedAt is the marker that the target has reached. ReverseFrom is the target's own position
	// at that time: where the way back starts.
	DrainedAt   pg.LSN `json:"drained_at"`
	ReverseFrom pg.LSN `json:"reverse_from"`
	// Fingerprint is that of the source's schema as it was checked, or zero.
	Fingerprint int64 `json:"fingerprint,omitempty"`
	// Poolers have pools that may be paused.
	Poolers []Pooler `json:"poolers,omitempty"`
	// Hooked says that the user's own switch may have sent clients to the target.
	Hooked bool `json:"hooked,omitempty"`
	// Bystanders are the process IDs of the target's clients from before the source was closed. It is nil if they are not known.
	Bystanders []int32 `json:"bystanders"`
	// Slots are those made on the target for other consumers. SlotsFrom is a position there from before any client's write.
	Slots     []string `json:"slots,omitempty"`
	SlotsFrom pg.LSN   `json:"slots_from,omitempty"`
}

// Pooler is a PgBouncer. It is a stored format.
type Pooler struct {
	// Console is a connection string with no password.
	Console string `json:"console"`
	// Pools says, by their names, where those led that pointed at the source.
	Pools map[string]string `json:"pools"`
}

// SetCutover stores a cutover's progress; nil means that none is under way.
func (s Store) SetCutover(ctx context.Context, db pg.Querier, cutover *Cutover) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET cutover = $2 WHERE name = $1", s.Name, cutover)
	return err
}

// ClearCutoverUnseen is SetCutover with nil, in a way that no logical slot reports: by rewriting the table.
// A role that does not own the table has to update it.
func (s Store) ClearCutoverUnseen(ctx context.Context, conn *pgx.Conn) error {
	err := pg.QuietScript(ctx, conn, "ALTER TABLE pgratchet.subscription ALTER COLUMN cutover TYPE jsonb USING CASE WHEN name <> "+pg.Literal(s.Name)+" THEN cutover END")
	if err != nil && !problem.Transient(err) {
		return s.SetCutover(ctx, conn, nil)
	}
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
