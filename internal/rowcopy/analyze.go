package rowcopy

import (
	"context"
	"log/slog"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Analyze gives a copied table its statistics. That runs the user's index and statistics expressions, which may fail on rows that the source holds all the same.
func Analyze(ctx context.Context, tx pgx.Tx, table pg.Name, log *slog.Logger) error {
	err := pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error { return pg.Script(ctx, tx.Conn(), "ANALYZE "+table.Quoted()) })
	if err == nil || problem.Transient(err) || ctx.Err() != nil {
		return err
	}
	log.Warn("a table has no planner statistics on the target", "table", table, "error", err)
	return nil
}
