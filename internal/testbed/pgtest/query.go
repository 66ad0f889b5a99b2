package pgtest

import (
	"bytes"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// statementTimeout turns a statement that hangs into a failure that names it.
const statementTimeout = 5 * time.Minute

// Exec runs sql. Without args it may hold several statements, which form
// one transaction unless they include BEGIN and COMMIT themselves.
func (d *Database) Exec(sql string, args ...any) {
	d.t.Helper()
	d.must(sql, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql, args...)
		return err
	})
}

// Int returns the value of a query with one row and one column.
func (d *Database) Int(sql string, args ...any) int64 {
	d.t.Helper()
	return single(d, pgx.RowTo[int64], sql, args)
}

// Bool returns the value of a query with one row and one column.
func (d *Database) Bool(sql string, args ...any) bool {
	d.t.Helper()
	return single(d, pgx.RowTo[bool], sql, args)
}

// Text returns the only row of a query as psql -At prints it:
// values of any type in text form, NULL as nothing, and columns joined by "|".
func (d *Database) Text(sql string, args ...any) string {
	d.t.Helper()
	return single(d, rowToText, sql, inTextFormat(args))
}

// Texts returns every row of a query in the form of [Database.Text].
func (d *Database) Texts(sql string, args ...any) (texts []string) {
	d.t.Helper()
	d.must(sql, func(ctx context.Context, conn *pgx.Conn) (err error) {
		rows, _ := conn.Query(ctx, sql, inTextFormat(args)...)
		texts, err = pgx.CollectRows(rows, rowToText)
		return err
	})
	return texts
}

func single[T bool | int64 | string](d *Database, scan pgx.RowToFunc[T], sql string, args []any) (value T) {
	d.t.Helper()
	d.must(sql, func(ctx context.Context, conn *pgx.Conn) (err error) {
		rows, _ := conn.Query(ctx, sql, args...)
		value, err = pgx.CollectExactlyOneRow(rows, scan)
		return err
	})
	return value
}

func (d *Database) must(sql string, run func(context.Context, *pgx.Conn) error) {
	d.t.Helper()
	// Not the test's context, which has ended by the time cleanups run.
	ctx, cancel := context.WithTimeout(context.Background(), statementTimeout)
	defer cancel()
	if err := d.withConn(ctx, func(conn *pgx.Conn) error { return run(ctx, conn) }); err != nil {
		d.t.Fatalf("%s: %v\n%s", d.Name, err, sql)
	}
}

func inTextFormat(args []any) []any {
	return append([]any{pgx.QueryResultFormats{pgx.TextFormatCode}}, args...)
}

func rowToText(row pgx.CollectableRow) (string, error) {
	return string(bytes.Join(row.RawValues(), []byte("|"))), nil
}
