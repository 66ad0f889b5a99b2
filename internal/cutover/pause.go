package cutover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// The wait for a lock grows, to outlast slower transactions. It stays far below deadlock_timeout,
// so that it is not the application that loses a deadlock.
const (
	firstLockWait   = 25 * time.Millisecond
	longestLockWait = 250 * time.Millisecond
)

// writePause makes writers wait, by holding locks in a transaction on its own connection.
// Closing the connection ends it.
type writePause struct {
	conn   *pgx.Conn
	tables []string
}

// preparePause keeps VACUUM and DDL off the tables, which takes a second if autovacuum has to
// give way but holds up no writer. It returns nil if the role may not lock them.
func preparePause(ctx context.Context, conn *pgx.Conn, oids []uint32) (*writePause, error) {
	tables, err := pg.Collect(ctx, conn, pgx.RowTo[string], "SELECT oid::regclass::text FROM pg_class WHERE oid = ANY ($1) AND relkind IN ('r', 'p')", oids)
	if err != nil || len(tables) == 0 {
		return nil, err
	}
	err = pg.Script(ctx, conn, "BEGIN; LOCK TABLE "+strings.Join(tables, ", ")+" IN SHARE UPDATE EXCLUSIVE MODE")
	if code := problem.Code(err); code == pgerrcode.InsufficientPrivilege || code == pgerrcode.OutOfMemory {
		return nil, pg.Script(ctx, conn, "ROLLBACK")
	}
	return &writePause{conn: conn, tables: tables}, err
}

// begin lets the writers in flight finish, and has all others wait. It reports false, and
// holds nobody up, if that has not worked by the deadline.
//
// A writer may hold one table and wait for another that is already locked here. Then all are
// let go, and the table that could not be had comes first the next time.
func (p *writePause) begin(ctx context.Context, deadline time.Time) (bool, error) {
	for wait := firstLockWait; time.Now().Before(deadline); wait = min(wait*3/2, longestLockWait) {
		if err := pg.Script(ctx, p.conn, fmt.Sprintf("SET LOCAL lock_timeout = %d", wait.Milliseconds())); err != nil {
			return false, err
		}
		results, err := p.conn.PgConn().Exec(ctx,
			"SAVEPOINT pause; LOCK TABLE "+strings.Join(p.tables, " IN SHARE MODE; LOCK TABLE ")+" IN SHARE MODE").ReadAll()
		if problem.Code(err) != pgerrcode.LockNotAvailable {
			return err == nil, err
		}
		if err := pg.Script(ctx, p.conn, "ROLLBACK TO pause; RELEASE pause"); err != nil {
			return false, err
		}
		if failed := len(results) - 1; failed > 0 && failed < len(p.tables) {
			p.tables = slices.Concat(p.tables[failed:failed+1], p.tables[:failed], p.tables[failed+1:])
		}
	}
	return false, nil
}
