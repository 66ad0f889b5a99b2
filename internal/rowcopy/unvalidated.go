package rowcopy

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// unvalidated is a NOT VALID constraint. Rows that break it can be kept, but written only while it is absent.
type unvalidated struct {
	Name, Drop, Add string
}

// unvalidatedSQL finds those that the role may take down, where they were declared: on a table, above or below it,
// and on the domains anywhere in its columns.
const unvalidatedSQL = `WITH RECURSIVE above(oid) AS (
		SELECT $1::oid UNION SELECT inhparent FROM pg_catalog.pg_inherits JOIN above ON inhrelid = above.oid
	), below(oid) AS (
		SELECT $1::oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN below ON inhparent = below.oid WHERE $2
	), inside(oid) AS (
		SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attnum > 0
		UNION SELECT next.oid FROM inside JOIN pg_catalog.pg_type t USING (oid), LATERAL (
			VALUES (t.typbasetype), (t.typelem) UNION ALL SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = t.typrelid
			UNION ALL SELECT rngsubtype FROM pg_catalog.pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) AS next(oid)
	)
	SELECT conname::text, format('ALTER %s DROP CONSTRAINT %I;', holder, conname),
		format('ALTER %s ADD CONSTRAINT %I %s; COMMENT ON CONSTRAINT %2$I ON %4$s IS %5$L;', holder, conname, pg_get_constraintdef(k.oid),
			regexp_replace(holder, '^TABLE ', ''), obj_description(k.oid, 'pg_constraint'))
	FROM pg_catalog.pg_constraint k LEFT JOIN pg_catalog.pg_class c ON c.oid = conrelid LEFT JOIN pg_catalog.pg_type t ON t.oid = contypid,
		coalesce('TABLE ' || c.oid::regclass, 'DOMAIN ' || t.oid::regtype) AS holder
	WHERE NOT convalidated AND contype IN ('c', 'n') AND coninhcount = 0 AND pg_has_role(coalesce(c.relowner, t.typowner), 'USAGE')
		AND (conrelid IN (TABLE below) OR (conrelid IN (TABLE above) AND NOT connoinherit) OR (conrelid = 0 AND contypid IN (TABLE inside))) ORDER BY k.oid`

const anyUnvalidatedSQL = "SELECT conname::text FROM pg_catalog.pg_constraint WHERE NOT convalidated AND contype IN ('c', 'n')"

// takeTurn keeps two transactions from taking down one constraint. A caller that locks the table should come here first,
// since a constraint of its root cannot be taken down while it holds that lock.
func takeTurn(ctx context.Context, target *pgx.Conn) error {
	return pg.Script(ctx, target, "SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtextextended('pgratchet unvalidated constraints', 0))")
}

// HasUnvalidated reports whether a copy into the table may have to take a constraint down, and so to lock it.
func HasUnvalidated(ctx context.Context, target pg.Querier, table *catalog.Table) (bool, error) {
	if !table.MayBeUnvalidated {
		return false, nil
	}
	found, err := pg.Collect(ctx, target, pgx.RowToStructByPos[unvalidated], unvalidatedSQL, table.OID, table.Partitioned)
	return len(found) > 0, err
}

// admitting runs work without the NOT VALID constraints that the target has from the source. No other transaction sees them gone.
func (p *Pair) admitting(ctx context.Context, source, target *pgx.Conn, work func() error) error {
	has, err := HasUnvalidated(ctx, target, p.Target)
	if err != nil {
		return err
	}
	if !has {
		return work()
	}
	onSource, err := pg.Collect(ctx, source, pgx.RowTo[string], anyUnvalidatedSQL)
	if err != nil {
		return err
	}
	var drop, add strings.Builder
	err = pg.WhilePrinting(ctx, target, func() error {
		if err := takeTurn(ctx, target); err != nil {
			return err
		}
		found, err := pg.Collect(ctx, target, pgx.RowToStructByPos[unvalidated], unvalidatedSQL, p.Target.OID, p.Target.Partitioned)
		for _, constraint := range found {
			if slices.Contains(onSource, constraint.Name) {
				drop.WriteString(constraint.Drop)
				add.WriteString(constraint.Add)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := pg.Script(ctx, target, drop.String()); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return pg.Script(ctx, target, add.String())
}
