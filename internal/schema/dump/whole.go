package dump

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/telemetry"
)

// slowestRetry is the longest pause between two passes. Each dump may hold the application up for half as long.
const slowestRetry = time.Second

// readScope dumps every relation in a scope that is as old as the call, however long that takes.
func (r *Reader) readScope(ctx context.Context, conn *pgx.Conn, scope *Scope, waiter *telemetry.Waiter) (a *assembly, err error) {
	defer waiter.Set("")
	err = pg.RetryYielded(ctx, func() error {
		return underSnapshot(ctx, conn, func(tx pgx.Tx) error {
			_, err := r.resurvey(ctx, tx)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	owed := slices.DeleteFunc(r.survey.units(), func(unit uint32) bool { return !scope.wants(unit) })
	err = await.Poll(ctx, slowestRetry, func() (bool, error) {
		pass, err := r.refresh(ctx, conn, always(scope.wants))
		if err == nil {
			r.noteResult(pass)
			a = r.assemble()
			err = a.requireComplete(pass, owed)
		}
		if pg.Yielded(err) {
			waiter.Set("pg_dump will try again: " + err.Error())
			return false, nil
		}
		return true, err
	})
	return a, err
}

// hasCurrent reports whether a relation has been dumped under the name that it has now.
func (a *assembly) hasCurrent(oid uint32) bool {
	e := a.byAddress[Relation(oid)]
	return e != nil && nameOf(e) == a.relations[oid].name
}

// requireComplete fails if one of the owed relations is missing, or what a table needs. It removes whatever else needs a newer one.
func (a *assembly) requireComplete(pass *pass, owed []uint32) (err error) {
	missing := func(oid uint32) bool {
		r := a.relations[oid]
		// pg_dump prints an identity sequence only with its table.
		return r != nil && r.users && pass.wanted(oid) && !a.hasCurrent(oid) && (!r.identity || pass.wanted(r.owner))
	}
	if at := slices.IndexFunc(owed, missing); at >= 0 {
		return pass.reason(owed[at])
	}
	isOwed := setOf(owed)
	a.remove(func(e *schema.Entry) bool {
		needs := append(a.needed(e.Address), e.Address)
		at := slices.IndexFunc(needs, func(address Address) bool { return address.Class == schema.PGClass && missing(address.OID) })
		if at >= 0 && e.Kind == "TABLE" && isOwed[e.Address.OID] {
			err = pass.reason(needs[at].OID)
		}
		return at >= 0
	})
	return err
}
