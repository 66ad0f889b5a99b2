package cutover

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// othersSQL finds the sessions of this database that could write. It uses only what any role may see.
const othersSQL = `FROM pg_catalog.pg_stat_activity a
	WHERE a.datname = current_database() AND a.usesysid IS NOT NULL AND a.pid <> pg_backend_pid()
		AND a.pid NOT IN (SELECT pid FROM pg_catalog.pg_stat_replication)
		AND a.pid NOT IN (SELECT pid FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND classid = ` + control.OwnLockClass + ` AND pid IS NOT NULL)`

// mayEndSQL says whether this role may end the session a.
const mayEndSQL = `(current_setting('is_superuser')::boolean OR (NOT (SELECT rolsuper FROM pg_catalog.pg_roles WHERE oid = a.usesysid)
	AND (pg_has_role(a.usesysid, 'USAGE') OR pg_has_role('pg_signal_backend', 'USAGE'))))`

// planFence returns the fence that raiseFence would put up, and what stands in its way.
func planFence(ctx context.Context, source *pgx.Conn) (*origin.Fence, []*problem.Problem, error) {
	var (
		fence          origin.Fence
		role, database string
		owner, standby bool
		immune         []int32
	)
	err := source.QueryRow(ctx, `SELECT me.rolname, d.datname, pg_has_role(d.datdba, 'USAGE'), pg_is_in_recovery(),
			coalesce((SELECT split_part(setting, '=', 2) FROM pg_db_role_setting, unnest(setconfig) AS setting
				WHERE setdatabase = d.oid AND setrole = 0 AND setting LIKE 'default\_transaction\_read\_only=%'), ''),
			ARRAY(SELECT a.pid `+othersSQL+` AND NOT `+mayEndSQL+`)
		FROM pg_database d, pg_roles me WHERE d.datname = current_database() AND me.rolname = current_user`,
	).Scan(&role, &database, &owner, &standby, &fence.Previous, &immune)
	const orNone = "; or stop the application yourself and use --fence none"
	var blockers []*problem.Problem
	if standby {
		blockers = append(blockers, &problem.Problem{Object: "the source", Cause: "is a standby, which cannot fence its primary", Fix: "let it catch up" + orNone})
	}
	if !owner {
		blockers = append(blockers, &problem.Problem{
			Object: "role " + pg.Display(role), Cause: "does not own the source database, so it cannot make it read-only",
			Fix: fmt.Sprintf("on the source: GRANT <the owner of %s> TO %s", pg.Ident(database), pg.Ident(role)) + orNone,
		})
	}
	if len(immune) > 0 {
		blockers = append(blockers, &problem.Problem{
			Object: "role " + pg.Display(role), Cause: fmt.Sprintf("may not end the source's sessions %v", immune),
			Fix: "on the source: GRANT pg_signal_backend TO " + pg.Ident(role) + ", and close those of superusers" + orNone,
		})
	}
	return &fence, blockers, err
}

// raiseFence makes the database read-only by default, and ends the sessions that began before.
// It returns once they are gone and no prepared transaction is left.
func raiseFence(ctx context.Context, conn *pgx.Conn, observer *telemetry.Observer) error {
	if err := setReadOnly(ctx, conn, "on"); err != nil {
		return err
	}
	waiter := observer.Waiter()
	defer waiter.Set("")
	waiter.Set("the source's sessions are ending")
	// The second time catches a session that had read the old setting but was not yet listed.
	for range 2 {
		if err := endOthers(ctx, conn, "true"); err != nil {
			return err
		}
	}
	var prepared []string
	err := await.Poll(ctx, 20*time.Millisecond, func() (bool, error) {
		left, err := pg.Collect(ctx, conn, pgx.RowTo[string], "SELECT gid FROM pg_prepared_xacts WHERE database = current_database()")
		if len(left) > 0 {
			prepared = left
			waiter.Set("prepared transactions on the source: " + pg.List(left, pg.Literal))
		}
		return len(left) == 0, err
	})
	if err != nil && len(prepared) > 0 {
		return fmt.Errorf("prepared transactions on the source were not finished (%s): %w", pg.List(prepared, pg.Literal), err)
	}
	return err
}

// isFenced reports whether the database is read-only by default.
func isFenced(ctx context.Context, conn *pgx.Conn) (up bool, err error) {
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_catalog.pg_db_role_setting s JOIN pg_catalog.pg_database d ON d.oid = s.setdatabase
		WHERE d.datname = current_database() AND setrole = 0 AND 'default_transaction_read_only=on' = ANY (setconfig))`).Scan(&up)
	return up, err
}

// liftFence undoes a fence. Sessions that began under it would stay read-only, so those that may be are ended.
// conn must not be in a transaction, or their successors would be read-only too.
func liftFence(ctx context.Context, conn *pgx.Conn, fence *origin.Fence) error {
	if up, err := isFenced(ctx, conn); !up || fence.Previous == "on" {
		return err
	}
	if err := setReadOnly(ctx, conn, fence.Previous); err != nil {
		return err
	}
	return endOthers(ctx, conn, mayEndSQL)
}

// restoreFence puts a fence back if it was lifted.
func restoreFence(ctx context.Context, conn *pgx.Conn) error {
	if up, err := isFenced(ctx, conn); up || err != nil {
		return err
	}
	if err := setReadOnly(ctx, conn, "on"); err != nil {
		return err
	}
	return endOthers(ctx, conn, mayEndSQL)
}

// setReadOnly sets the database's own default, or removes it for "".
func setReadOnly(ctx context.Context, conn *pgx.Conn, value string) error {
	var database string
	if err := conn.QueryRow(ctx, "SELECT current_database()").Scan(&database); err != nil {
		return err
	}
	change := " RESET default_transaction_read_only"
	if value != "" {
		change = " SET default_transaction_read_only = " + pg.Literal(value)
	}
	return pg.Script(ctx, conn, "ALTER DATABASE "+pg.Ident(database)+change)
}

// endOthers ends the sessions that meet the condition, and waits until they are gone.
func endOthers(ctx context.Context, conn *pgx.Conn, condition string) error {
	// A connection of ours that is just opening has not marked itself yet, and is simply opened again.
	ended, err := pg.Collect(ctx, conn, pgx.RowTo[int32],
		"SELECT pid FROM (SELECT a.pid "+othersSQL+" AND "+condition+" OFFSET 0) AS others WHERE pg_terminate_backend(pid)")
	if err != nil || len(ended) == 0 {
		return err
	}
	return await.Poll(ctx, 5*time.Millisecond, func() (gone bool, err error) {
		err = conn.QueryRow(ctx, "SELECT NOT EXISTS (SELECT FROM pg_catalog.pg_stat_activity WHERE pid = ANY ($1))", ended).Scan(&gone)
		return gone, err
	})
}
