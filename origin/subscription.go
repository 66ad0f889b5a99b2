package origin

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// ErrNotFound means that the target holds no subscription of that name.
var ErrNotFound = errors.New("no such subscription")

// filtersSince is the format that added filters.
const filtersSince = 6

// Definition is what is fixed when a subscription is created. Only its Choice can be replaced.
type Definition struct {
	SourceSystem   string
	SourceDatabase uint32
	Slot           string
	Publications   []string
	// What pgratchet owns it created, or was about to, and drops in the end.
	OwnsSlot, OwnsPublications bool
	Choice
	NoOwner, NoACL bool
	// Reserved keeps a run from starting until a cutover has finished.
	Reserved bool
}

// Subscription is everything stored about a subscription, except its objects.
type Subscription struct {
	Definition
	Lifecycle
	StreamPosition
	StreamHealth
	Heartbeat
	Failure
	SchemaReport
	// Sequences is a source position as of which every sequence has been advanced.
	Sequences pg.LSN
	// Converges says that the run follows the whole schema, and not only what shapes rows.
	Converges bool
	// Refusals are what it has given up on for now. Retrying says that it has been asked to try them again, and is not done.
	Refusals []Refusal
	Retrying bool
}

// Lifecycle is how far a subscription has come. It shares a row with the Definition.
type Lifecycle struct {
	Phase Phase
	// Cutover is set from when one begins. TargetFence is the fence that an earlier one left on the target.
	Cutover     *Cutover
	TargetFence *Fence
	// WayBack says that a cutover prepared it.
	WayBack bool
	// ForbidsCutover says that the target is to stay a copy.
	ForbidsCutover bool
}

// concerns are the tables that have one row for each subscription, under its name.
var concerns = []string{"health", "heartbeat", "failure", "sequence_report", "schema_report", "convergence"}

// subscriptionsSQL is a FROM item with every concern's columns. Format 1 has them all in one table.
func subscriptionsSQL(format int) string {
	sql := "pgratchet.subscription"
	for _, concern := range concerns {
		if format >= ledgerSince || (format > 1 && concern != "convergence") {
			sql += " JOIN pgratchet." + concern + " USING (name)"
		}
	}
	if format == 1 {
		sql += " CROSS JOIN (SELECT NULL::jsonb AS withdrawn) AS added_in_2"
	}
	if format < ledgerSince {
		sql += " CROSS JOIN (SELECT '{}'::text[] AS exclude_objects, NULL::pg_lsn AS converged_lsn) AS added_in_3"
	}
	if format < refusalsSince {
		sql += " CROSS JOIN (SELECT false AS stopped, '[]'::jsonb AS refusals, 0 AS retries_asked, 0 AS retries_done) AS added_in_5"
	}
	if format < filtersSince {
		sql += ` CROSS JOIN (SELECT '{}'::text[] AS where_rules, '{}'::text[] AS exclude_columns, false AS forbids_cutover,
			NULL::interval AS time_left) AS added_in_6`
	}
	return sql
}

// Load returns the subscription, or ErrNotFound. It reads every released format, and changes none.
func (s Store) Load(ctx context.Context, db pg.Querier) (*Subscription, error) {
	format, err := storedVersion(ctx, db)
	if err != nil {
		return nil, err
	}
	if format < 1 {
		return nil, ErrNotFound
	}
	var sub Subscription
	err = db.QueryRow(ctx, `SELECT
			source_system, source_database, slot, publications, owns_slot, owns_publications, include, exclude, exclude_objects, no_owner, no_acl, reserved,
			where_rules, exclude_columns, phase, cutover, target_fence, way_back, forbids_cutover,
			p.lsn, coalesce(p.timeline, 0), p.commit_time, p.last_change,
			health, broken, window_slot,
			source_lsn, heartbeat_at, waiting, time_left, coalesce(heartbeat_at - current_at, '0'), coalesce(now() - current_at, '0'),
			last_error, last_error_at, stopped, failed_lsn, skip_lsns::text[],
			least(coalesce(schema_lsn, '0/0'), converged_lsn), unreplicated, withdrawn, kept, needed_sql,
			sequences_lsn, converged_lsn IS NOT NULL, refusals, retries_done < retries_asked
		FROM `+subscriptionsSQL(format)+` LEFT JOIN pgratchet.position p ON p.subscription = name WHERE name = $1`, s.Name,
	).Scan(
		&sub.SourceSystem, &sub.SourceDatabase, &sub.Slot, &sub.Publications, &sub.OwnsSlot, &sub.OwnsPublications,
		&sub.Include, &sub.Exclude, &sub.ExcludeObjects, &sub.NoOwner, &sub.NoACL, &sub.Reserved,
		&sub.Where, &sub.ExcludeColumns, &sub.Phase, &sub.Cutover, &sub.TargetFence, &sub.WayBack, &sub.ForbidsCutover,
		&sub.Position, &sub.Timeline, &sub.CommitTime, &sub.LastChange,
		&sub.Health, &sub.Broken, &sub.WindowSlot,
		&sub.SourceLSN, &sub.HeartbeatAt, &sub.Waiting, &sub.TimeLeft, &sub.Lag, &sub.SinceCurrent,
		&sub.LastError, &sub.LastErrorAt, &sub.Stopped, &sub.FailedLSN, &sub.SkipLSNs,
		&sub.Schema, &sub.Unreplicated, &sub.Withdrawn, &sub.Kept, &sub.NeededSQL,
		&sub.Sequences, &sub.Converges, &sub.Refusals, &sub.Retrying,
	)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, ErrNotFound
	case format < formatVersion && (problem.Code(err) == pgerrcode.UndefinedColumn || problem.Code(err) == pgerrcode.AmbiguousColumn):
		return nil, problem.Retry(fmt.Errorf("the state was migrated while it was being read: %w", err))
	}
	return &sub, err
}

// Create stores a subscription in PhaseSetup. It comes before anything is created on the
// source, so that whatever a crash leaves there is known to be ours.
func (s Store) Create(ctx context.Context, tx pgx.Tx, d Definition) error {
	var batch pgx.Batch
	batch.Queue(`INSERT INTO pgratchet.subscription
		(name, phase, source_system, source_database, slot, publications, owns_slot, owns_publications, include, exclude, no_owner, no_acl, reserved)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, '{}', '{}', $9, $10, $11)`,
		s.Name, PhaseSetup, d.SourceSystem, d.SourceDatabase, d.Slot, d.Publications, d.OwnsSlot, d.OwnsPublications, d.NoOwner, d.NoACL, d.Reserved)
	batch.Queue("DELETE FROM pgratchet.failure WHERE name = $1", s.Name)
	for _, concern := range concerns {
		batch.Queue("INSERT INTO pgratchet."+concern+" (name) VALUES ($1)", s.Name)
	}
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	return s.SetChoice(ctx, tx, d.Choice)
}

// ForbidCutover stores whether the target is to stay a copy.
func (s Store) ForbidCutover(ctx context.Context, db pg.Querier, forbidden bool) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET forbids_cutover = $2 WHERE name = $1", s.Name, forbidden)
	return err
}

// Names lists the subscriptions that the target holds.
func Names(ctx context.Context, db pg.Querier) ([]string, error) {
	format, err := storedVersion(ctx, db)
	if err != nil || format < 1 {
		return nil, err
	}
	return pg.Collect(ctx, db, pgx.RowTo[string], "SELECT name FROM pgratchet.subscription ORDER BY name")
}

// SetPublications replaces the list of publications.
func (s Store) SetPublications(ctx context.Context, db pg.Querier, names []string) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.subscription SET publications = $2 WHERE name = $1", s.Name, names)
	return err
}
