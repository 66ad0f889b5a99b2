package control

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// Skip asks the next run to pass over a transaction, which must be the one that stopped the last.
func Skip(ctx context.Context, l *Link, target *pgx.Conn, commit pg.LSN) error {
	sub, err := l.Load(ctx, target)
	switch {
	case err != nil:
		return err
	case sub.FailedLSN == 0:
		return &problem.Problem{Object: "subscription " + l.Name, Cause: "has not stopped on a conflict", Fix: "see `pgratchet status` for where it stands"}
	case sub.FailedLSN != commit:
		return &problem.Problem{
			Object: "subscription " + l.Name, Cause: "stopped at " + sub.FailedLSN.String() + ", not at " + commit.String(),
			Fix: "pgratchet skip --lsn " + sub.FailedLSN.String(),
		}
	}
	if err := origin.Upgrade(ctx, target); err != nil {
		return err
	}
	return l.Store.Reports().AddSkip(ctx, target, commit)
}
