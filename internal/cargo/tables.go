package cargo

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/origin"
)

// table is one of the source's whose rows are carried.
type table struct {
	*catalog.Table
	// extension is the one that it belongs to, if any. condition then picks the user's rows, or is "" for all.
	extension, condition string
	// pair is set by the check.
	pair *rowcopy.Pair
	// settled says that the role may not write it on the target, where it has been found equal.
	settled bool
}

func (t *table) String() string {
	if t.extension != "" {
		return fmt.Sprintf("table %s of extension %s", t.Name, pg.Display(t.extension))
	}
	return "unlogged table " + t.Name.String()
}

func (t *table) refusal(cause, fix string) *problem.Problem {
	return &problem.Problem{Object: t.String(), Cause: cause, Fix: fix}
}

func (c *Cargo) checkTable(ctx context.Context, t *table) (*problem.Problem, error) {
	if !t.Readable || t.HidesRows {
		return t.refusal("cannot be read whole on the source", "grant SELECT on it, and BYPASSRLS if it has row-level security"), nil
	}
	pairs, err := rowcopy.PairsNamed(ctx, c.SourceConn, c.TargetConn, nil, c.Filter, []pg.Name{t.Name})
	if refusal, ok := errors.AsType[*problem.Problem](err); ok && !problem.Transient(err) {
		return t.refusal(refusal.Cause, refusal.Fix), nil
	} else if err != nil {
		return nil, err
	}
	t.pair = pairs[t.Name]
	if t.extension != "" {
		return c.checkConfiguration(ctx, t)
	}
	if !isWritable(t.pair.Target) {
		return unwritable(t), nil
	}
	if c.isOurs(t) {
		return nil, nil
	}
	if holds, err := rowcopy.HoldsRows(ctx, c.TargetConn, t.pair.Target); !holds {
		return nil, err
	}
	return t.refusal("already holds rows on the target", "if they can go, empty it there"), nil
}

func isWritable(target *catalog.Table) bool {
	return target.Readable && target.Writable && !target.HidesRows
}

func unwritable(t *table) *problem.Problem {
	return t.refusal("cannot be written on the target", "there, grant SELECT, INSERT, UPDATE, DELETE and TRUNCATE on it, and BYPASSRLS if it has row-level security")
}

// isOurs reports whether the target's rows are an older version of the source's. On the way back, all are.
func (c *Cargo) isOurs(t *table) bool {
	return c.Sub.WayBack || c.Renews || c.claimedTables[t.pair.Target.OID]
}

func (c *Cargo) claim(ctx context.Context, tables []*table) error {
	var claims origin.Claims
	for _, t := range tables {
		if !c.isOurs(t) {
			claims.Tables = append(claims.Tables, t.pair.Target.OID)
			c.claimedTables[t.pair.Target.OID] = true
		}
	}
	return c.storeClaims(ctx, claims)
}

// equalize reports whether the table differed. The target must be in a transaction.
func (c *Cargo) equalize(ctx context.Context, t *table, source, target *pgx.Conn) (differed bool, err error) {
	err = underSnapshot(ctx, source, func() (err error) {
		differed, err = t.pair.Equalize(ctx, source, target, t.condition)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("carry over %s: %w", t, rowcopy.Locate(ctx, c.Source, c.Target, err))
	}
	if differed {
		c.unanalyzed[t.Name.Quoted()] = true
	}
	return differed, nil
}

func underSnapshot(ctx context.Context, source *pgx.Conn, work func() error) error {
	if source.PgConn().TxStatus() != 'I' {
		return work()
	}
	return pgx.BeginTxFunc(ctx, source, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(pgx.Tx) error { return work() })
}

// preloadTables gives way to the application. A table that it has had to leave, that has been altered, or whose check refuses a row, is compared inside the fence.
func (c *Cargo) preloadTables(ctx context.Context, tables []*table) error {
	if err := c.claim(ctx, tables); err != nil {
		return err
	}
	sources, targets := pg.NewPool(c.Source.WithSetup(pg.YieldingSQL), 1), pg.NewPool(c.Target.WithSetup(pg.AsReplica), 1)
	defer sources.Close()
	defer targets.Close()
	lookout := pg.NewLookout(c.Source)
	defer lookout.Close()
	for _, t := range tables {
		err := sources.Use(ctx, func(source *pgx.Conn) error {
			return lookout.GiveWay(ctx, pg.HolderOf(source), func(ctx context.Context) error {
				return targets.Use(ctx, func(target *pgx.Conn) error { return c.preloadTable(ctx, t, source, target) })
			})
		})
		if pg.Yielded(err) || rowcopy.RefusedByUsersCode(err) || pgerrcode.IsSyntaxErrororAccessRuleViolation(problem.Code(err)) {
			delete(c.stamps, t.OID)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *Cargo) preloadTable(ctx context.Context, t *table, source, target *pgx.Conn) error {
	return pgx.BeginFunc(ctx, target, func(pgx.Tx) error {
		_, err := c.equalize(ctx, t, source, target)
		return err
	})
}
