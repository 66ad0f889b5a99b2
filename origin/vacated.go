package origin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Vacate notes that a target table's rows are pgratchet's, and are left to the next source table of that name.
func (s ObjectStore) Vacate(ctx context.Context, db pg.Querier, table pg.Name) error {
	_, err := db.Exec(ctx, "INSERT INTO pgratchet.vacated VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", s.Name, table.Schema, table.Name)
	return err
}

// Vacated returns the target tables that no source table has taken since.
func (s ObjectStore) Vacated(ctx context.Context, db pg.Querier) ([]pg.Name, error) {
	return pg.Collect(ctx, db, pgx.RowToStructByPos[pg.Name], "SELECT schema_name, name FROM pgratchet.vacated WHERE subscription = $1", s.Name)
}

// Withdraw notes that a registered table is about to be taken out of the publication, so that this is not taken for a gap.
func (s ObjectStore) Withdraw(ctx context.Context, db pg.Querier, oid uint32) error {
	_, err := db.Exec(ctx, `INSERT INTO pgratchet.withdrawal SELECT subscription, source_oid FROM pgratchet.object
		WHERE subscription = $1 AND source_oid = $2 ON CONFLICT DO NOTHING`, s.Name, oid)
	return err
}

// Withdrawn returns the tables that were withdrawn and have not been registered again.
func (s ObjectStore) Withdrawn(ctx context.Context, db pg.Querier) ([]uint32, error) {
	return pg.Collect(ctx, db, pgx.RowTo[uint32], "SELECT source_oid FROM pgratchet.withdrawal WHERE subscription = $1", s.Name)
}

// Occupy forgets that any registered table was vacated or withdrawn, among those with the OIDs.
func (s ObjectStore) Occupy(ctx context.Context, db pg.Querier, oids []uint32) error {
	_, err := db.Exec(ctx, `WITH back AS (DELETE FROM pgratchet.withdrawal WHERE subscription = $1 AND source_oid = ANY ($2))
		DELETE FROM pgratchet.vacated WHERE (subscription, schema_name, name) IN (
			SELECT subscription, schema_name, name FROM pgratchet.object WHERE subscription = $1 AND source_oid = ANY ($2))`, s.Name, oids)
	return err
}
