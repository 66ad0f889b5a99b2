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

// cargo is the data that the stream never carries, and so is copied inside the fence.
type cargo struct {
	Unlogged []*catalog.Table
	// Overwrite says that what the target has of it is an older version, left by an earlier cutover.
	Overwrite      bool
	NoOwner, NoACL bool
}

// check returns what cannot be carried over, by name.
func (c cargo) check(ctx context.Context, source, target *pgx.Conn) (blockers []*problem.Problem, err error) {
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

func (c cargo) checkTable(ctx context.Context, source, target *pgx.Conn, table *catalog.Table) (*problem.Problem, error) {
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

// reserve locks the unlogged tables in the target's open transaction, so that a writer who has
// turned to the target waits for carry and is not overwritten by it.
func (c cargo) reserve(ctx context.Context, source, target *pgx.Conn) error {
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

// carry copies it all, inside the target's open transaction, and returns what it copied.
func (c cargo) carry(ctx context.Context, source, target *pgx.Conn) (carried []string, err error) {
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
