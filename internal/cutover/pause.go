package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/setup"
	"github.com/pgratchet/pgratchet/internal/telemetry"
)

const (
	// The wait for one table's writers grows, to outlast slower transactions.
	firstLockWait   = 25 * time.Millisecond
	longestLockWait = 250 * time.Millisecond
	// longestAttempt bounds the waits for all tables together, as does half of deadlock_timeout.
	longestAttempt = 500 * time.Millisecond
)

// errBusy says that an attempt met another session's lock.
var errBusy = errors.New("a table is in use")

// writePause makes writers wait, by holding locks in a transaction on its own connection. Closing the connection ends it.
//
// A session looks for a deadlock once, when it has waited for deadlock_timeout, and is itself the victim.
// So an attempt that waits while it holds locks is over, with every lock released, before any session looks.
type writePause struct {
	conn     *pgx.Conn
	observer *telemetry.Observer
	oids     []uint32
	// tables are in the order to lock them.
	tables      []pausedTable
	listed, fit bool
	// holding is called whenever writers are about to be made to wait.
	holding func()
}

type pausedTable struct {
	OID uint32
	// Name is quoted.
	Name string
}

// familySQL lists the tables $1 and their descendants, children first. LOCK on a parent takes in all its children,
// so one that the role may not lock by itself is only counted.
const familySQL = `WITH RECURSIVE family(oid) AS (
		SELECT unnest($1::oid[]) UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)
	SELECT c.oid, c.oid::regclass::text, c.relkind <> 'f' AND (c.oid IN (SELECT unnest($1::oid[])) OR has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE') IS TRUE)
	FROM family JOIN pg_class c USING (oid) ORDER BY c.relhassubclass, c.oid`

// list reads the tables' present names. It reports false if they are too many to lock.
func (p *writePause) list(ctx context.Context) (fit bool, err error) {
	var (
		table    pausedTable
		lockable bool
	)
	p.tables = nil
	rows, _ := p.conn.Query(ctx, familySQL, p.oids)
	tag, err := pgx.ForEachRow(rows, []any{&table.OID, &table.Name, &lockable}, func() error {
		if lockable {
			p.tables = append(p.tables, table)
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	locks, err := pg.ReadLockTable(ctx, p.conn)
	if err != nil {
		return false, err
	}
	warning := setup.TooManyToPause(locks, int(tag.RowsAffected()))
	if warning != nil {
		p.observer.Log.Warn(warning.Object+" "+warning.Cause, "fix", warning.Fix)
	}
	return warning == nil, nil
}

// listOnce keeps the order that earlier attempts have found.
func (p *writePause) listOnce(ctx context.Context) (_ bool, err error) {
	if !p.listed {
		p.listed = true
		p.fit, err = p.list(ctx)
	}
	return p.fit, err
}

// prepare keeps VACUUM and DDL off the tables, if they can be locked at all. That holds up no writer.
func (p *writePause) prepare(ctx context.Context) error {
	if p.isPrepared() {
		return nil
	}
	again, err := p.listOnce(ctx)
	told := p.observer.Waiter()
	defer told.Set("")
	for again && err == nil && len(p.tables) > 0 {
		failure := p.excludeMaintenance(ctx)
		if failure == nil {
			return nil
		}
		told.Set("VACUUM or DDL on the source's table " + p.tables[0].Name)
		again, err = p.release(ctx, failure)
	}
	return err
}

func (p *writePause) isPrepared() bool { return p.conn.PgConn().TxStatus() == 'T' }

// rest undoes prepare.
func (p *writePause) rest(ctx context.Context) error { return pg.Script(ctx, p.conn, "ROLLBACK") }

// begin lets the writers in flight finish, and has all others wait. It reports false, and holds nobody up,
// if the tables cannot be locked at all, or writers have been in the way for the whole grace.
func (p *writePause) begin(ctx context.Context, grace time.Duration) (paused bool, err error) {
	told := p.observer.Waiter()
	defer told.Set("")
	for wait := firstLockWait; grace > 0; wait = min(wait*3/2, longestLockWait) {
		if err := p.prepare(ctx); err != nil || !p.isPrepared() {
			return false, err
		}
		told.Set("open transactions that write on the source")
		attempted := time.Now()
		failure := p.excludeWriters(ctx, wait)
		if failure == nil {
			return true, nil
		}
		grace -= time.Since(attempted)
		if again, err := p.release(ctx, failure); err != nil || !again {
			return false, err
		}
	}
	return false, nil
}

// release ends an attempt that failed, and reports whether another could succeed.
func (p *writePause) release(ctx context.Context, failure error) (again bool, err error) {
	if p.conn.IsClosed() {
		return false, fmt.Errorf("wait for a lock on the source's table %s: %w", p.tables[0].Name, failure)
	}
	if err := p.rest(ctx); err != nil {
		return false, err
	}
	switch problem.Code(failure) {
	case pgerrcode.InsufficientPrivilege, pgerrcode.OutOfMemory:
		return false, nil
	case pgerrcode.UndefinedTable, pgerrcode.InvalidSchemaName:
		fit, err := p.list(ctx)
		return fit && len(p.tables) > 0, err
	}
	if errors.Is(failure, errBusy) {
		return true, nil
	}
	return false, failure
}

// excludeMaintenance begins the transaction, and keeps VACUUM and DDL off the tables. That holds up no writer,
// though autovacuum takes a second to give way. It waits only for the first table, when it holds nothing else.
func (p *writePause) excludeMaintenance(ctx context.Context) error {
	wait, err := pg.AutovacuumWait(ctx, p.conn, p.tables[0].OID)
	if err != nil {
		return err
	}
	begin := fmt.Sprintf("BEGIN; SET LOCAL lock_timeout = %d;", max(wait, pg.SourceLockTimeout).Milliseconds())
	return p.lockEach(ctx, func(i int, name string) string {
		if i == 0 {
			return begin + "LOCK TABLE " + name + " IN SHARE UPDATE EXCLUSIVE MODE"
		}
		return "LOCK TABLE " + name + " IN SHARE UPDATE EXCLUSIVE MODE NOWAIT"
	})
}

// attemptSQL returns how long an attempt may take, and whether a session that is waiting already will look for a deadlock within that time.
const attemptSQL = `SELECT span, EXISTS (SELECT FROM pg_locks WHERE NOT granted
		AND waitstart + timeout - clock_timestamp() BETWEEN -span / 5 AND span * 1.5)
	FROM CAST(current_setting('deadlock_timeout') AS interval) AS timeout, least($1::interval, timeout / 2) AS span`

// excludeWriters waits at most so long for each table.
func (p *writePause) excludeWriters(ctx context.Context, wait time.Duration) error {
	var (
		span  time.Duration
		risky bool
	)
	if err := p.conn.QueryRow(ctx, attemptSQL, longestAttempt).Scan(&span, &risky); err != nil {
		return err
	}
	if risky {
		// A writer that queues behind the pause could close a cycle through that session.
		return errors.Join(errBusy, await.Pause(ctx, firstLockWait))
	}
	p.holding()
	// statement_timestamp is when the whole script arrived.
	limit := fmt.Sprintf(`SELECT set_config('lock_timeout', greatest(1, least(%d,
		%d - 1000 * date_part('epoch', clock_timestamp() - statement_timestamp())))::int::text, true);`, wait.Milliseconds(), span.Milliseconds())
	return p.lockEach(ctx, func(_ int, name string) string { return limit + "LOCK TABLE " + name + " IN SHARE MODE" })
}

// lockEach runs a LOCK for each table in one round trip. A writer may hold one table and wait for
// another that is locked here, so the table that could not be had comes first the next time.
func (p *writePause) lockEach(ctx context.Context, statements func(i int, name string) string) error {
	var script strings.Builder
	for i, table := range p.tables {
		script.WriteString(statements(i, table.Name) + ";")
	}
	results, err := p.conn.PgConn().Exec(ctx, script.String()).ReadAll()
	if !pg.Yielded(err) {
		return err
	}
	locked := 0
	for _, result := range results {
		if result.CommandTag.String() == "LOCK TABLE" {
			locked++
		}
	}
	if locked < len(p.tables) {
		p.tables = slices.Concat(p.tables[locked:locked+1], p.tables[:locked], p.tables[locked+1:])
	}
	return errBusy
}
