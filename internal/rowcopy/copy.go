package rowcopy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/time/rate"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Pair is a source table and the target table that receives its rows.
type Pair struct {
	Source *catalog.SentTable
	Target *catalog.Table
	// Columns are those the source sends and the target does not generate itself.
	Columns []string
	// Key holds sent columns that tell the source's rows apart, or nothing.
	Key []string
	// LocksTarget says that a copy takes constraints down, which two ranges cannot do at once.
	LocksTarget bool
	// Limit, if set, is shared by all copies.
	Limit *rate.Limiter
	// TargetFilter, if set, picks the target's rows that a comparison reads.
	TargetFilter string
}

// NewPair matches the two tables' columns by name.
func NewPair(source *catalog.SentTable, target *catalog.Table) (*Pair, error) {
	pair := &Pair{Source: source, Target: target, Key: source.KeyWithin(source.Sent)}
	for _, name := range source.Sent {
		switch column := target.Column(name); {
		case column == nil:
			return nil, catalog.MissingColumn(target.Name, name, source.Column(name).Type)
		case !column.Generated:
			pair.Columns = append(pair.Columns, name)
		}
	}
	return pair, nil
}

// Compared returns the columns that an application would find equal: those that are sent, and those that are
// generated from them. What is generated from a column that stays behind cannot be.
func (p *Pair) Compared() (names []string) {
	allSent := !slices.ContainsFunc(p.Source.Columns, func(c catalog.Column) bool { return !c.Generated && !slices.Contains(p.Source.Sent, c.Name) })
	for _, from := range p.Source.Columns {
		to := p.Target.Column(from.Name)
		written := slices.Contains(p.Columns, from.Name) || slices.Contains(p.Key, from.Name)
		if written || (allSent && !p.Source.Narrowing.Withholds(from.Name) && to != nil && to.Generated && (!from.Virtual || !to.Virtual)) {
			names = append(names, from.Name)
		}
	}
	return names
}

// Copy copies the rows that meet the SQL condition, or all rows for "", and returns their number.
// The target must be in a transaction.
func (p *Pair) Copy(ctx context.Context, source, target *pgx.Conn, condition string) (count int64, err error) {
	if p.Target.HidesRows {
		return 0, catalog.HiddenRows(p.Target.Name)
	}
	rows := p.Source.Only() + p.Where(condition)
	err = p.admitting(ctx, source, target, func() error {
		return p.Source.Reading(ctx, source, func() (err error) {
			count, err = p.copyRows(ctx, source, target, rows)
			return err
		})
	})
	return count, p.noteUnconvertible(err, rows)
}

func (p *Pair) copyRows(ctx context.Context, source, target *pgx.Conn, rows string) (int64, error) {
	if len(p.Columns) == 0 {
		return p.copyBareRows(ctx, source, target, rows)
	}
	format := ""
	binary, err := p.binary(ctx, target)
	if err != nil {
		return 0, err
	}
	if binary {
		format = " (FORMAT binary)"
	}
	out := fmt.Sprintf("COPY (SELECT %s FROM %s) TO STDOUT%s", pg.List(p.Columns, p.selected), rows, format)
	return p.pipe(ctx, source, target, out, fmt.Sprintf("COPY %s (%s) FROM STDIN%s", p.Target.Name.Quoted(), pg.Idents(p.Columns), format))
}

// selected reads xml as it is stored. Printing it would drop its declaration, and a line break.
func (p *Pair) selected(name string) string {
	if kind := p.Source.Column(name).BuiltIn(); kind == p.Target.Column(name).BuiltIn() {
		return pg.Ident(name) + map[string]string{"xml": "::text", "_xml": "::text[]"}[kind]
	}
	return pg.Ident(name)
}

// Where returns the clause that keeps the source rows that are published and meet the condition.
func (p *Pair) Where(condition string) string {
	return pg.Where(p.Source.RowFilter, condition, p.Source.Pinning())
}

// copyBareRows serves a table with no column to write, which COPY cannot express.
func (p *Pair) copyBareRows(ctx context.Context, source, target *pgx.Conn, rows string) (count int64, err error) {
	if err := source.QueryRow(ctx, "SELECT count(*) FROM "+rows).Scan(&count); err != nil {
		return 0, err
	}
	_, err = target.Exec(ctx, "INSERT INTO "+p.Target.Name.Quoted()+" SELECT FROM generate_series(1, $1::bigint)", count)
	return count, err
}

const pipeBuffer = 64 << 10

// pipe feeds one COPY statement's output to another.
func (p *Pair) pipe(ctx context.Context, source, target *pgx.Conn, out, in string) (int64, error) {
	reader, writer := io.Pipe()
	read := make(chan error, 1)
	go func() {
		// The source sends a message per row; the target is better fed in large ones.
		buffered := bufio.NewWriterSize(limited(ctx, writer, p.Limit), pipeBuffer)
		_, err := source.PgConn().CopyTo(ctx, buffered, out)
		if err == nil {
			err = buffered.Flush()
		}
		read <- err
		writer.CloseWithError(err)
	}()
	tag, writeErr := target.PgConn().CopyFrom(ctx, reader, in)
	reader.CloseWithError(errTargetStopped)
	readErr := <-read
	if readErr != nil && !errors.Is(readErr, errTargetStopped) {
		return 0, fmt.Errorf("%w: %w", errReading, readErr)
	}
	if writeErr != nil {
		return 0, fmt.Errorf("write to the target: %w", writeErr)
	}
	return tag.RowsAffected(), nil
}

var (
	errTargetStopped = errors.New("the target stopped reading")
	errReading       = errors.New("read from the source")
)

// portable are the built-in types whose binary form means the same on every server.
var portable = []uint32{
	pgtype.BoolOID, pgtype.ByteaOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID,
	pgtype.NumericOID, pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.UUIDOID, pgtype.JSONOID, pgtype.JSONBOID,
	pgtype.DateOID, pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID, pgtype.InetOID,
	pgtype.Int4ArrayOID, pgtype.Int8ArrayOID, pgtype.TextArrayOID, pgtype.VarcharArrayOID, pgtype.UUIDArrayOID,
}

// binary reports whether every column has the same portable type on both sides, and keeps it so on the target.
func (p *Pair) binary(ctx context.Context, target *pgx.Conn) (bool, error) {
	if slices.ContainsFunc(p.Columns, func(name string) bool {
		oid := p.Source.Column(name).TypeOID
		return oid != p.Target.Column(name).TypeOID || !slices.Contains(portable, oid)
	}) {
		return false, nil
	}
	lock, same := p.Target.SameTypesSQL(p.Columns)
	results, err := target.PgConn().Exec(ctx, lock+";"+same).ReadAll()
	return err == nil && results[1].CommandTag.RowsAffected() == int64(len(p.Columns)), err
}

// RefusedByUsersCode holds for the error of a check or a trigger, which may pass once other tables have their rows.
func RefusedByUsersCode(err error) bool {
	code := problem.Code(err)
	return code == pgerrcode.CheckViolation || pgerrcode.IsPLpgSQLError(code)
}
