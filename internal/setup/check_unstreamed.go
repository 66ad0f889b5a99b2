package setup

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// checkUnstreamed names the data that logical decoding never carries.
func (c *checker) checkUnstreamed(ctx context.Context) error {
	for _, table := range c.Inventory.Unlogged {
		c.warn("table "+table.Name.String(), "is unlogged, so its rows are never streamed",
			"`pgratchet cutover` copies them, and holds writers longer if they change meanwhile; to have them streamed, "+onSource("ALTER TABLE "+table.Name.Quoted()+" SET LOGGED"))
	}
	var largeObjects int64
	if err := c.Source.QueryRow(ctx, "SELECT count(*) FROM pg_largeobject_metadata").Scan(&largeObjects); err != nil {
		return err
	}
	if largeObjects > 0 {
		c.warn("the source", fmt.Sprintf("has %d large objects, which are never streamed", largeObjects),
			"`pgratchet cutover` copies them, and holds writers longer if they change meanwhile; to have them streamed, move them into bytea columns with lo_get()")
	}
	const relations = `SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE `
	views, err := pg.Collect(ctx, c.Source, pgx.RowToStructByPos[pg.Name], relations+"c.relkind = 'm' AND "+catalog.UserRelationSQL+" ORDER BY 1, 2")
	if err != nil {
		return err
	}
	for _, view := range views {
		if c.Inventory.Selection.Selects(view) {
			c.warn("materialized view "+view.String(), "is never streamed",
				"`pgratchet cutover` refreshes it; to have it current before then, "+onTarget("REFRESH MATERIALIZED VIEW "+view.Quoted()))
		}
	}
	tables, err := pg.Collect(ctx, c.Source, pgx.RowToStructByPos[pg.Name],
		relations+"c.relkind = 'r' AND c.oid IN (SELECT unnest(extconfig) FROM pg_extension) ORDER BY 1, 2")
	for _, table := range tables {
		c.warn("table "+table.String(), "belongs to an extension, so rows added to it are never streamed", "`pgratchet cutover` copies them while writes are paused")
	}
	return err
}
