package cutover

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/fence"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// gate has the target's writers wait, by holding locks in a transaction on its own connection. Readers pass.
// So for as long as it is shut and whole, the target is known not to have been written.
type gate struct {
	conn *pgx.Conn
	// room is how many locks it may take.
	room int
	// whole says that it has been shut on every table.
	whole bool
	// late says that the source was closed first.
	late bool
}

func newGate(ctx context.Context, target *pg.Endpoint) (*gate, error) {
	conn, err := target.Connect(ctx)
	if err != nil {
		return nil, err
	}
	locks, err := pg.ReadLockTable(ctx, conn)
	if err != nil {
		pg.Close(conn)
		return nil, err
	}
	return &gate{conn: conn, room: locks.Share()}, nil
}

// shut passes over a table that is in use, as by autovacuum, unless it has to be whole.
func (g *gate) shut(ctx context.Context, tables []pg.Name, mustBeWhole bool) error {
	if len(tables) > g.room && mustBeWhole {
		return &problem.Problem{
			Object: "the target", Cause: fmt.Sprintf("has too small a lock table to hold the writers of %d tables while the slots are put in place", len(tables)),
			Fix: "raise its max_locks_per_transaction, or do without --recreate-slots",
		}
	} else if len(tables) > g.room {
		return nil
	}
	wait, excuses := " NOWAIT", "lock_not_available OR out_of_memory OR insufficient_privilege OR undefined_table"
	if mustBeWhole {
		wait, excuses = "", "lock_not_available"
	}
	body := fmt.Sprintf(`DECLARE name text; BEGIN FOREACH name IN ARRAY ARRAY[%s]::text[] LOOP
			BEGIN EXECUTE 'LOCK TABLE ' || name || ' IN SHARE MODE%s';
			EXCEPTION WHEN %s THEN PERFORM pg_catalog.set_config('pgratchet.ajar', 'yes', true); END;
		END LOOP; END`, pg.List(tables, func(name pg.Name) string { return pg.Literal(name.Quoted()) }), wait, excuses)
	if err := pg.Script(ctx, g.conn, "BEGIN; DO "+pg.Literal(body)); err != nil {
		return fmt.Errorf("lock the target's tables: %w", err)
	}
	return g.conn.QueryRow(ctx, "SELECT pg_catalog.current_setting('pgratchet.ajar', true) IS DISTINCT FROM 'yes'").Scan(&g.whole)
}

// isSealed reports whether the target has been kept unwritten for as long as the source has been closed.
func (g *gate) isSealed() bool { return g.whole && !g.late }

// knock says who waits at the gate: clients that want to write, apply with a row that came late, or the run with other work.
type knock struct {
	clients []int32
	apply   bool
	// otherWork is its statement, or "".
	otherWork string
}

// waitingSQL is a FROM clause of the sessions at the gate. Autovacuum and ANALYZE ask for a lock that writes no row.
const waitingSQL = `FROM (SELECT pid, pid IN (` + pg.OwnSessionsSQL + `) AS own
	FROM pg_catalog.pg_locks WHERE NOT granted AND mode <> 'ShareUpdateExclusiveLock' AND pg_backend_pid() = ANY (pg_blocking_pids(pid))) AS waiting`

func (g *gate) knocking(ctx context.Context) (k knock, err error) {
	// Only a batch writes the position.
	err = g.conn.QueryRow(ctx, `SELECT array_agg(pid) FILTER (WHERE NOT own),
			bool_or(own AND pid IN (SELECT pid FROM pg_catalog.pg_locks WHERE relation = 'pgratchet.position'::regclass AND mode = 'RowExclusiveLock')) IS TRUE,
			coalesce(min((SELECT left(query, 200) FROM pg_catalog.pg_stat_get_activity(waiting.pid))) FILTER (WHERE own), '') `+waitingSQL,
	).Scan(&k.clients, &k.apply, &k.otherWork)
	return k, err
}

// turnAway ends the clients that wait and some others, where the role may, so that they do not write to a target that has not taken over.
func (g *gate) turnAway(ctx context.Context, others []int32) {
	knocking, _ := g.knocking(ctx)
	_ = fence.End(ctx, g.conn, slices.Concat(knocking.clients, others))
}

// open lets the writers in.
func (g *gate) open(ctx context.Context) error {
	g.whole = false
	if g.conn.PgConn().TxStatus() == 'I' {
		return nil
	}
	return pg.Script(ctx, g.conn, "ROLLBACK")
}
