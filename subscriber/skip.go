package subscriber

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Skip has the next Run pass over the transaction that stopped the last one, and record each
// change it passes over. The position must be that transaction's, so that a slip of the
// hand cannot drop another. It needs only the target.
func Skip(ctx context.Context, config Config, commit LSN) error {
	c, err := newClient(config, sourceOptional)
	if err != nil {
		return err
	}
	return c.onTarget(ctx, func(target *pgx.Conn) error {
		sub, err := c.load(ctx, target)
		switch {
		case err != nil:
			return err
		case sub.FailedLSN == 0:
			return &Problem{Object: "subscription " + c.Name, Cause: "has not stopped on a conflict", Fix: "see `pgratchet status` for where it stands"}
		case sub.FailedLSN != commit:
			return &Problem{
				Object: "subscription " + c.Name, Cause: "stopped at " + sub.FailedLSN.String() + ", not at " + commit.String(),
				Fix: "pgratchet skip --lsn " + sub.FailedLSN.String(),
			}
		}
		return c.store.AddSkip(ctx, target, commit)
	})
}
