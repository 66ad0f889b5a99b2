package follow

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// Baseline stores the shapes that a subscription starts from: those of its tables, sequences and the enums.
func Baseline(ctx context.Context, source, target *pgx.Conn, store origin.Store, publications []string, inv *catalog.Inventory) error {
	var tables []uint32
	for _, found := range inv.Tables {
		tables = append(tables, found.OID)
	}
	for _, found := range inv.Unlogged {
		tables = append(tables, found.OID)
	}
	present, err := readShapes(ctx, source, publications, tables, inv.Sequences)
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "DELETE FROM pgratchet.shape WHERE subscription = $1", store.Name); err != nil {
			return err
		}
		return saveShapes(ctx, tx, store.Name, present.sorted(""), nil)
	})
}

func loadShapes(ctx context.Context, db pg.Querier, subscription string) (shapes, error) {
	return collectShapes(ctx, db, "SELECT definition FROM pgratchet.shape WHERE subscription = $1", subscription)
}

func saveShapes(ctx context.Context, tx pgx.Tx, subscription string, saved, forgotten []*shape) error {
	var batch pgx.Batch
	for _, s := range saved {
		batch.Queue(`INSERT INTO pgratchet.shape VALUES ($1, $2, $3, $4)
			ON CONFLICT (subscription, kind, source_oid) DO UPDATE SET definition = excluded.definition`, subscription, s.Kind, s.OID, s)
	}
	for _, s := range forgotten {
		batch.Queue("DELETE FROM pgratchet.shape WHERE subscription = $1 AND kind = $2 AND source_oid = $3", subscription, s.Kind, s.OID)
	}
	return tx.SendBatch(ctx, &batch).Close()
}
