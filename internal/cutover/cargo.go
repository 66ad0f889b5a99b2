package cutover

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
)

// Cargo is the data that the stream never carries, and so is copied inside the fence.
type Cargo struct {
	Unlogged []*catalog.Table
	// Overwrite says that what the target has of it is an older version, left by an earlier cutover.
	Overwrite      bool
	NoOwner, NoACL bool
}

// Check returns what cannot be carried over, by name.
func (c Cargo) Check(ctx context.Context, source, target *pgx.Conn) (blockers []*problem.Problem, err error) {
	for _, table := range c.Unlogged {
		refusal, err := c.checkTable(ctx, source, target, table)
		if err != nil {
			return nil, err
		}
		if refusal != nil {
			refusal.Object = "unlogged " + refusal.Object
			blockers = append(blockers, refusal)
		}
	}
	objects, err := largeObjects(ctx, source)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if refusal, err := c.checkLargeObject(ctx, source, target, object); err != nil {
			return nil, err
		} else if refusal != nil {
			return append(blockers, refusal), nil
		}
	}
	return blockers, nil
}

func (c Cargo) checkTable(ctx context.Context, source, target *pgx.Conn, table *catalog.Table) (*problem.Problem, error) {
	if !table.Readable {
		return &problem.Problem{Object: "table " + table.Name.String(), Cause: "cannot be read on the source", Fix: "grant SELECT on it"}, nil
	}
	pairs, err := rowcopy.PairsNamed(ctx, source, target, nil, []pg.Name{table.Name})
	if refusal, ok := err.(*problem.Problem); ok { //nolint:errorlint // It is returned unwrapped.
		return refusal, nil
	} else if err != nil || c.Overwrite {
		return nil, err
	}
	onTarget := pairs[table.Name].Target
	if holds, err := rowcopy.HoldsRows(ctx, target, onTarget); !holds {
		return nil, err
	}
	refusal := rowcopy.NotEmpty(onTarget)
	refusal.Fix = "if they can go, run on the target: TRUNCATE " + onTarget.Only()
	return refusal, nil
}

// Reserve locks the unlogged tables in the target's open transaction, so that a writer who has
// turned to the target waits for Carry and is not overwritten by it.
func (c Cargo) Reserve(ctx context.Context, source, target *pgx.Conn) error {
	for _, table := range c.Unlogged {
		if err := pg.Script(ctx, target, "LOCK TABLE "+table.Only()); err != nil {
			return fmt.Errorf("lock unlogged table %s on the target: %w", table.Name, err)
		}
		if refusal, err := c.checkTable(ctx, source, target, table); err != nil {
			return err
		} else if refusal != nil {
			return refusal
		}
	}
	return nil
}

// Carry copies it all, inside the target's open transaction, and returns what it copied.
func (c Cargo) Carry(ctx context.Context, source, target *pgx.Conn) (carried []string, err error) {
	for _, table := range c.Unlogged {
		pairs, err := rowcopy.PairsNamed(ctx, source, target, nil, []pg.Name{table.Name})
		if err == nil {
			err = pairs[table.Name].ReplaceAll(ctx, source, target)
		}
		if err != nil {
			return nil, fmt.Errorf("carry over unlogged table %s: %w", table.Name, err)
		}
		carried = append(carried, "unlogged table "+table.Name.String())
	}
	objects, err := largeObjects(ctx, source)
	if err == nil && c.Overwrite {
		err = unlinkAllBut(ctx, target, objects)
	}
	if err != nil || len(objects) == 0 {
		return carried, err
	}
	for _, object := range objects {
		if err := c.carryLargeObject(ctx, source, target, object); err != nil {
			return nil, fmt.Errorf("carry over large object %d: %w", object.OID, err)
		}
	}
	if len(objects) == 1 {
		return append(carried, "1 large object"), nil
	}
	return append(carried, fmt.Sprintf("%d large objects", len(objects))), nil
}

// Refresh fills the target's materialized views that the source has filled, and analyzes the
// tables that have changed much since they last were.
func Refresh(ctx context.Context, source, target *pgx.Conn) error {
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
		if err := pg.Script(ctx, target, sql); err != nil {
			return problem.Explain(err, sql, "failed on the target", "remove the cause, and cut over again")
		}
	}
	return err
}
