package origin

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// Stage says when a step runs.
type Stage string

// The stages, in order.
const (
	// StageTables, with all that tables need, comes before any row.
	StageTables Stage = "tables"
	// These three belong to one table, and follow its copy.
	StageConstraints Stage = "constraints"
	StageIndexes     Stage = "indexes"
	StageAttachments Stage = "attachments"
	// StageLinks, such as foreign keys and triggers, needs every table ready, and locks out apply for a moment.
	StageLinks Stage = "links"
	// StageScans reads whole tables beside apply: validating foreign keys, filling materialized views.
	StageScans Stage = "scans"
)

// Step is one object's statements.
type Step struct {
	Place int32
	Stage Stage
	// Table is the source OID of the table whose copy it follows, or zero.
	Table      uint32
	Title, SQL string
	// Optional steps are reported when they fail, and stop nothing.
	Optional bool
	// Makes is what the ledger is to be told if it succeeds.
	Makes []schema.Record
	// Relations are the source OIDs of the tables that its SQL names. They are not read back.
	Relations []uint32 `db:"-"`
	// Prerequisite marks what the target probably has already. It is not stored.
	Prerequisite bool `db:"-"`
	// Attach marks the step that attaches a new partition, which is only for showing to a user who keeps the schema. It is not stored.
	Attach bool `db:"-"`
}

// Save stores steps, after any that are waiting.
func (s StepStore) Save(ctx context.Context, tx pgx.Tx, steps []Step) error {
	var first int
	err := tx.QueryRow(ctx, "SELECT coalesce(max(place) + 1, 0) FROM pgratchet.schema_step WHERE subscription = $1", s.Name).Scan(&first)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	for place, step := range steps {
		batch.Queue("INSERT INTO pgratchet.schema_step VALUES ($1, $2, $3, $4, $5, $6, $7, coalesce($8, '{}'::oid[]), $9)",
			s.Name, first+place, step.Stage, step.Table, step.Title, step.SQL, step.Optional, step.Relations, step.Makes)
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// Pending returns the steps yet to run in the given stages, for one table or, with zero, for none.
func (s StepStore) Pending(ctx context.Context, db pg.Querier, table uint32, stages ...Stage) ([]Step, error) {
	return pg.Collect(ctx, db, pgx.RowToStructByPos[Step], `SELECT place, stage, source_oid, title, statement, optional, makes
		FROM pgratchet.schema_step WHERE subscription = $1 AND source_oid = $2 AND stage = ANY ($3)
		ORDER BY array_position($3, stage), place`, s.Name, table, stages)
}

// Count returns how many steps have yet to run.
func (s StepStore) Count(ctx context.Context, db pg.Querier) (count int, err error) {
	err = db.QueryRow(ctx, "SELECT count(*) FROM pgratchet.schema_step WHERE subscription = $1", s.Name).Scan(&count)
	return count, err
}

// Tables returns the source OIDs of the tables that the waiting steps name.
func (s StepStore) Tables(ctx context.Context, db pg.Querier) ([]uint32, error) {
	return pg.Collect(ctx, db, pgx.RowTo[uint32], "SELECT DISTINCT unnest(relations) FROM pgratchet.schema_step WHERE subscription = $1", s.Name)
}

// Delete forgets steps, in the transaction that has run them. One that has taken the place of any meanwhile stays.
func (s StepStore) Delete(ctx context.Context, tx pgx.Tx, steps []Step) error {
	places, statements := make([]int32, len(steps)), make([]string, len(steps))
	for i, step := range steps {
		places[i], statements[i] = step.Place, step.SQL
	}
	_, err := tx.Exec(ctx, "DELETE FROM pgratchet.schema_step WHERE subscription = $1 AND place = ANY ($2) AND statement = ANY ($3)",
		s.Name, places, statements)
	return err
}

// Discard forgets the steps that have yet to run, and returns their titles.
func (s StepStore) Discard(ctx context.Context, db pg.Querier) ([]string, error) {
	return pg.Collect(ctx, db, pgx.RowTo[string], "DELETE FROM pgratchet.schema_step WHERE subscription = $1 RETURNING title", s.Name)
}

// MakeOptional lets the steps fail that name any of the tables, and returns those of the tables that have one.
func (s StepStore) MakeOptional(ctx context.Context, db pg.Querier, tables []uint32) ([]uint32, error) {
	return pg.Collect(ctx, db, pgx.RowTo[uint32], `WITH changed AS (
			UPDATE pgratchet.schema_step SET optional = true WHERE subscription = $1 AND (relations IS NULL OR relations && $2) RETURNING relations
		) SELECT unnest(coalesce(relations, $2)) FROM changed INTERSECT SELECT unnest($2)`, s.Name, tables)
}

// Replace puts steps in the place of the waiting ones that name any of the tables.
func (s StepStore) Replace(ctx context.Context, tx pgx.Tx, tables []uint32, steps []Step) error {
	_, err := tx.Exec(ctx, `DELETE FROM pgratchet.schema_step WHERE subscription = $1 AND relations && $2
		AND title ~ '^(fk constraint|constraint|index|trigger|policy|statistics) '`, s.Name, tables)
	if err != nil {
		return err
	}
	return s.Save(ctx, tx, steps)
}

// Forget deletes the waiting steps that name any of the tables.
func (s StepStore) Forget(ctx context.Context, db pg.Querier, tables []uint32) error {
	_, err := db.Exec(ctx, "DELETE FROM pgratchet.schema_step WHERE subscription = $1 AND relations && $2", s.Name, tables)
	return err
}

// Planned returns what the waiting steps are to make.
func (s StepStore) Planned(ctx context.Context, db pg.Querier) ([]schema.Record, error) {
	lists, err := pg.Collect(ctx, db, pgx.RowTo[[]schema.Record], "SELECT makes FROM pgratchet.schema_step WHERE subscription = $1 ORDER BY place", s.Name)
	return slices.Concat(lists...), err
}
