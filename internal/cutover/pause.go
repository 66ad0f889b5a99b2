package cutover

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// lockWait is far below deadlock_timeout, so that it is never the application that loses a deadlock.
const lockWait = "'25ms'"

// Pause makes writers wait, by holding locks in a transaction on its own connection.
// Closing the connection ends it.
type Pause struct {
	conn   *pgx.Conn
	tables []string
}

// PreparePause keeps VACUUM and DDL off the tables, which takes a second if autovacuum has to
// give way but holds up no writer. It returns nil if the role may not lock them.
func PreparePause(ctx context.Context, conn *pgx.Conn, oids []uint32) (*Pause, error) {
	tables, err := pg.Collect(ctx, conn, pgx.RowTo[string], "SELECT oid::regclass::text FROM pg_class WHERE oid = ANY ($1) AND relkind IN ('r', 'p')", oids)
	if err != nil || len(tables) == 0 {
		return nil, err
	}
	err = pg.Script(ctx, conn, "BEGIN; LOCK TABLE "+strings.Join(tables, ", ")+" IN SHARE UPDATE EXCLUSIVE MODE; SET LOCAL lock_timeout = "+lockWait)
	if code := problem.Code(err); code == pgerrcode.InsufficientPrivilege || code == pgerrcode.OutOfMemory {
		return nil, pg.Script(ctx, conn, "ROLLBACK")
	}
	return &Pause{conn: conn, tables: tables}, err
}

// Begin lets the writers in flight finish, and has all others wait. It reports false, and
// holds nobody up, if that has not worked by the deadline.
//
// A writer may hold one table and wait for another that is already locked here. Then all are
// let go, and the table that could not be had comes first the next time.
func (p *Pause) Begin(ctx context.Context, deadline time.Time) (bool, error) {
	for time.Now().Before(deadline) {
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

// SequenceValues returns the last value of each sequence that has handed any out, to tell whether one has moved.
func SequenceValues(ctx context.Context, source pg.Querier, oids []uint32) (map[string]int64, error) {
	values := map[string]int64{}
	// Each read holds a lock until its statement ends.
	for some := range slices.Chunk(oids, 1000) {
		var (
			name string
			last *int64
		)
		rows, _ := source.Query(ctx, "SELECT seqrelid::regclass::text, pg_sequence_last_value(seqrelid) FROM pg_sequence WHERE seqrelid = ANY ($1)", some)
		if _, err := pgx.ForEachRow(rows, []any{&name, &last}, func() error {
			if last != nil {
				values[name] = *last
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return values, nil
}
