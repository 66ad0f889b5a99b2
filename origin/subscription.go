package origin

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Phase is how far a subscription as a whole has come.
type Phase string

// The phases, in order.
const (
	PhaseSetup     Phase = "setup"
	PhaseCopying   Phase = "copying"
	PhaseFinishing Phase = "finishing"
	PhaseStreaming Phase = "streaming"
	// PhaseCutOver is the end: the target has taken over.
	PhaseCutOver Phase = "cut_over"
)

// ErrNotFound means that the target holds no subscription of that name.
var ErrNotFound = errors.New("no such subscription")

// Store reads and writes one subscription's rows, over whichever connection or transaction it is given.
type Store struct{ Name string }

// Definition is what is fixed when a subscription is created.
type Definition struct {
	SourceSystem   string
	SourceDatabase uint32
	Slot           string
	Publications   []string
	// What pgratchet owns it created, or was about to, and drops in the end.
	OwnsSlot, OwnsPublications bool
	Include, Exclude           []string
	NoOwner, NoACL             bool
	// Reserved keeps a run from starting until a cutover has finished.
	Reserved bool
}

// Subscription is everything stored about a subscription, except its objects.
type Subscription struct {
	Definition
	Phase  Phase
	Health Health
	// Broken says why only a new slot and a comparison can make the target right again, or is "".
	Broken     string
	WindowSlot string
	// Cutover is set from when one begins. TargetFence is the fence that an earlier one left on the target.
	Cutover     *Cutover
	TargetFence *Fence
	// WayBack says that a cutover prepared it.
	WayBack bool
	// Schema is a source position as of which its schema has been followed.
	Schema pg.LSN
	// Unreplicated are selected tables that cannot be replicated as they are.
	Unreplicated []*problem.Problem
	// Kept describes what the source has dropped and the target still has.
	Kept []string
	// NeededSQL is what a user who keeps the schema must run on the target.
	NeededSQL string
	// Position is zero until set-up has finished.
	Position   pg.LSN
	Timeline   int32
	CommitTime *time.Time
	// LastChange is the commit position of the last transaction that changed a replicated row.
	LastChange pg.LSN
	// Sequences is a source position as of which every sequence has been advanced.
	Sequences pg.LSN
	// SourceLSN and Waiting are as of the last heartbeat.
	SourceLSN   pg.LSN
	HeartbeatAt *time.Time
	Waiting     string
	LastError   string
	LastErrorAt *time.Time
	FailedLSN   pg.LSN
	SkipLSNs    []pg.LSN
	// Lag is as of the last heartbeat, and SinceCurrent the same with the time since then.
	Lag, SinceCurrent time.Duration
}

// Load returns the subscription, or ErrNotFound.
func (s Store) Load(ctx context.Context, db pg.Querier) (*Subscription, error) {
	version, err := storedVersion(ctx, db)
	if err != nil {
		return nil, err
	}
	if version < 1 {
		return nil, ErrNotFound
	}
	var sub Subscription
	err = db.QueryRow(ctx, `SELECT source_system, source_database, slot, publications, owns_slot, owns_publications,
			include, exclude, phase, p.lsn, coalesce(p.timeline, 0), p.commit_time, sequences_lsn, source_lsn, heartbeat_at,
			waiting, last_error, last_error_at, failed_lsn, skip_lsns::text[],
			no_owner, no_acl, reserved, health, broken, window_slot, cutover, target_fence, p.last_change,
			way_back, schema_lsn, unreplicated, kept, needed_sql,
			coalesce(heartbeat_at - current_at, '0'), coalesce(now() - current_at, '0')
		FROM pgratchet.subscription s LEFT JOIN pgratchet.position p ON p.subscription = s.name WHERE s.name = $1`, s.Name,
	).Scan(&sub.SourceSystem, &sub.SourceDatabase, &sub.Slot, &sub.Publications, &sub.OwnsSlot, &sub.OwnsPublications,
		&sub.Include, &sub.Exclude, &sub.Phase, &sub.Position, &sub.Timeline, &sub.CommitTime, &sub.Sequences, &sub.SourceLSN,
		&sub.HeartbeatAt, &sub.Waiting, &sub.LastError, &sub.LastErrorAt, &sub.FailedLSN, &sub.SkipLSNs,
		&sub.NoOwner, &sub.NoACL, &sub.Reserved, &sub.Health, &sub.Broken, &sub.WindowSlot, &sub.Cutover, &sub.TargetFence, &sub.LastChange,
		&sub.WayBack, &sub.Schema, &sub.Unreplicated, &sub.Kept, &sub.NeededSQL, &sub.Lag, &sub.SinceCurrent)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, ErrNotFound
	}
	return &sub, err
}

// Names lists the subscriptions that the target holds.
func Names(ctx context.Context, db pg.Querier) ([]string, error) {
	if version, err := storedVersion(ctx, db); err != nil || version < 1 {
		return nil, err
	}
	return pg.Collect(ctx, db, pgx.RowTo[string], "SELECT name FROM pgratchet.subscription ORDER BY name")
}

// Create stores a subscription in PhaseSetup. It comes before anything is created on the
// source, so that whatever a crash leaves there is known to be ours.
func (s Store) Create(ctx context.Context, db pg.Querier, d Definition) error {
	_, err := db.Exec(ctx, `INSERT INTO pgratchet.subscription
		(name, phase, source_system, source_database, slot, publications, owns_slot, owns_publications, include, exclude, no_owner, no_acl, reserved)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, coalesce($9, '{}'::text[]), coalesce($10, '{}'::text[]), $11, $12, $13)`,
		s.Name, PhaseSetup, d.SourceSystem, d.SourceDatabase, d.Slot, d.Publications, d.OwnsSlot, d.OwnsPublications, d.Include, d.Exclude,
		d.NoOwner, d.NoACL, d.Reserved)
	return err
}

// SetPublications replaces the list of publications.
func (s Store) SetPublications(ctx context.Context, db pg.Querier, names []string) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET publications = $2 WHERE name = $1", s.Name, names)
	return err
}

// SetPhase records a new phase.
func (s Store) SetPhase(ctx context.Context, db pg.Querier, phase Phase) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET phase = $2 WHERE name = $1", s.Name, phase)
	return err
}

// SetSequences records that every sequence has been advanced as of a source position.
func (s Store) SetSequences(ctx context.Context, db pg.Querier, covered pg.LSN) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET sequences_lsn = $2 WHERE name = $1", s.Name, covered)
	return err
}

// Heartbeat records that a run is alive, where the source is, the lag if it is known, and what the run waits for.
func (s Store) Heartbeat(ctx context.Context, db pg.Querier, source pg.LSN, lag *time.Duration, waiting string) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.subscription SET heartbeat_at = now(), source_lsn = greatest(source_lsn, $2), waiting = $3,
		current_at = coalesce(now() - $4::interval, current_at) WHERE name = $1`, s.Name, source, waiting, lag)
	return err
}

// SetError records why a run stopped or is retrying, and the transaction to blame if there is one.
// An empty message clears both.
func (s Store) SetError(ctx context.Context, db pg.Querier, message string, failed pg.LSN) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.subscription
		SET last_error = $2, last_error_at = CASE WHEN $2 <> '' THEN now() END, failed_lsn = nullif($3, '0/0'::pg_lsn), waiting = ''
		WHERE name = $1`, s.Name, message, failed)
	return err
}

// AddSkip asks apply to pass over the transaction that commits at the position.
func (s Store) AddSkip(ctx context.Context, db pg.Querier, commit pg.LSN) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.subscription SET skip_lsns = array_append(array_remove(skip_lsns, $2::pg_lsn), $2::pg_lsn)
		WHERE name = $1`, s.Name, commit)
	return err
}
