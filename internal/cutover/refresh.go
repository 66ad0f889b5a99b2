package cutover

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// refresh fills the target's materialized views that the source has filled, and analyzes the
// tables that have changed much since they last were.
func refresh(ctx context.Context, source, target *pgx.Conn) error {
	views, err := pg.Collect(ctx, source, pgx.RowTo[string], `WITH RECURSIVE depth(oid, level) AS (
			SELECT oid, 0 FROM pg_class WHERE relkind = 'm'
			UNION SELECT r.ev_class, level + 1 FROM depth JOIN pg_depend d ON d.refobjid = depth.oid AND d.classid = 'pg_rewrite'::regclass
			JOIN pg_rewrite r ON r.oid = d.objid AND r.ev_class <> depth.oid WHERE level < 100)
		SELECT c.oid::regclass::text FROM depth JOIN pg_class c USING (oid) WHERE relkind = 'm' AND relispopulated GROUP BY c.oid ORDER BY max(level)`)
	if err != nil {
		return err
	}
	statements, err := pg.Collect(ctx, target, pgx.RowTo[string], `
		(SELECT 'REFRESH MATERIALIZED VIEW ' || name FROM unnest($1::text[]) WITH ORDINALITY AS v(name, place)
			JOIN pg_catalog.pg_class c ON c.oid = to_regclass(name) AND c.relkind = 'm' ORDER BY place)
		UNION ALL
		SELECT 'ANALYZE ' || c.oid::regclass::text FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE `+catalog.UserRelationSQL+` AND pg_has_role(c.relowner, 'USAGE') AND (c.relkind = 'm' OR (c.relkind = 'p' AND NOT c.relispartition)
			OR (c.relkind = 'r' AND pg_stat_get_mod_since_analyze(c.oid) > c.reltuples / 100))`, views)
	for _, sql := range statements {
		err := pg.QuietScript(ctx, target, sql)
		// A statistics expression may fail on rows that the source holds too, and has no statistics for either.
		harmless := strings.HasPrefix(sql, "ANALYZE ") && !problem.Transient(err)
		if err != nil && !harmless {
			return problem.Explain(err, sql, "failed on the target", "remove the cause, and cut over again")
		}
	}
	return err
}
