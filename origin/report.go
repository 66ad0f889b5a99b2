package origin

import (
	"context"
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Heartbeat is a run as of its last sign of life.
type Heartbeat struct {
	HeartbeatAt *time.Time
	SourceLSN   pg.LSN
	Waiting     string
	// TimeLeft is nil unless the run could tell how long its copy, or its catching up, would take.
	TimeLeft *time.Duration
	// SinceCurrent is Lag with the time since the heartbeat.
	Lag, SinceCurrent time.Duration
}

// SchemaReport is how far the source's schema has been followed.
type SchemaReport struct {
	// Schema is a source position as of which its schema has been followed.
	Schema pg.LSN
	// Unreplicated are selected tables that cannot be replicated as they are.
	// Withdrawn are those of them that were replicated before, and so have stale rows on the target.
	Unreplicated, Withdrawn []*problem.Problem
	// Kept describes what the source has dropped and the target still has.
	Kept []string
	// NeededSQL is what a user who keeps the schema must run on the target.
	NeededSQL string
}

// Heartbeat records that a run is alive, where the source is, the lag and the time left if they are known, and what the run waits for.
func (s ReportStore) Heartbeat(ctx context.Context, db pg.Querier, source pg.LSN, lag, left *time.Duration, waiting string) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.heartbeat SET heartbeat_at = now(), source_lsn = greatest(source_lsn, $2), waiting = $3,
		current_at = coalesce(now() - $4::interval, current_at), time_left = $5 WHERE name = $1`, s.Name, source, waiting, lag, left)
	return err
}

// SetSequences records that every sequence has been advanced as of a source position.
func (s ReportStore) SetSequences(ctx context.Context, db pg.Querier, covered pg.LSN) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.sequence_report SET sequences_lsn = $2 WHERE name = $1", s.Name, covered)
	return err
}

// SetSchemaLSN records that the source's schema has been followed as it was at a position.
func (s ReportStore) SetSchemaLSN(ctx context.Context, db pg.Querier, followed pg.LSN) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.schema_report SET schema_lsn = $2 WHERE name = $1", s.Name, followed)
	return err
}

// SetConverged is SetSchemaLSN for all that does not shape rows. Load gives the older of the two.
func (s ReportStore) SetConverged(ctx context.Context, db pg.Querier, followed pg.LSN) error {
	_, err := db.Exec(ctx, "UPDATE pgratchet.convergence SET converged_lsn = $2::text::pg_lsn WHERE name = $1", s.Name, followed.String())
	return err
}

// SetConverges records whether the run will call SetConverged, so that those who wait for the schema wait for that too.
func (s ReportStore) SetConverges(ctx context.Context, db pg.Querier, converges bool) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.convergence SET converged_lsn = CASE WHEN $2 THEN coalesce(converged_lsn, '0/0') END,
		refusals = CASE WHEN $2 THEN refusals ELSE '[]' END, retries_done = CASE WHEN $2 THEN retries_done ELSE retries_asked END WHERE name = $1`,
		s.Name, converges)
	return err
}

// SetSchemaReport is SetSchemaLSN with what status shows of the schema.
func (s ReportStore) SetSchemaReport(ctx context.Context, db pg.Querier, report SchemaReport) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.schema_report
		SET schema_lsn = $2, unreplicated = $3, withdrawn = $4, kept = coalesce($5, '{}'::text[]), needed_sql = $6 WHERE name = $1`,
		s.Name, report.Schema, report.Unreplicated, report.Withdrawn, report.Kept, report.NeededSQL)
	return err
}

const forgetReadingsSQL = `WITH sequences AS (UPDATE pgratchet.sequence_report SET sequences_lsn = NULL WHERE name = $1),
		schema AS (UPDATE pgratchet.schema_report SET schema_lsn = NULL WHERE name = $1),
		converged AS (UPDATE pgratchet.convergence SET converged_lsn = '0/0' WHERE name = $1 AND converged_lsn IS NOT NULL)
	UPDATE pgratchet.heartbeat SET source_lsn = NULL WHERE name = $1`

// ForgetReadings drops the source positions that were read ahead of the stream. A new timeline may
// use them again, and they would then vouch for sequences and a schema that have not been read.
func (s ReportStore) ForgetReadings(ctx context.Context, db pg.Querier) error {
	_, err := db.Exec(ctx, forgetReadingsSQL, s.Name)
	return err
}
