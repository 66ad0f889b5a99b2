package backlog

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

const (
	cursor     = "backlog"
	readBuffer = 256 << 10
	// pagesAhead pages are asked for at any time, so that a far source need not wait for the next request.
	pageRows, pagesAhead = 10_000, 4
)

// chunk is a run of whole transactions that waits on the source to be read.
type chunk struct {
	end  pg.LSN
	conn net.Conn
	// frontend is the driver's own, and the only way to read: the driver may have a read of conn under way.
	frontend *pgproto3.Frontend
	decoded  time.Time
	took     time.Duration
}

// request asks for the transactions that commit between two positions.
type request struct {
	Options
	// server is when the server that must answer was started.
	server   time.Time
	from, to pg.LSN
	// durable is where to move the slot first, or zero.
	durable pg.LSN
}

// sql leaves the chunk in a cursor. Moving the copy is an error if the slot has been taken past
// the chunk's start, so no gap can go unseen.
func (r request) sql() string {
	name := pg.Literal("pgratchet_backlog_" + strings.ToLower(rand.Text()))
	options := pg.List(r.PluginOptions, func(option [2]string) string { return pg.Literal(option[0]) + ", " + pg.Literal(option[1]) })
	return fmt.Sprintf(`BEGIN;
		SELECT FROM pg_copy_logical_replication_slot(%[2]s, %[1]s, true);
		SELECT FROM pg_replication_slot_advance(%[1]s, '%[3]s');
		DECLARE %[6]s BINARY NO SCROLL CURSOR WITH HOLD FOR SELECT data FROM pg_logical_slot_peek_binary_changes(%[1]s, '%[4]s', NULL, %[5]s);
		COMMIT;
		SELECT FROM pg_drop_replication_slot(%[1]s)`, name, pg.Literal(r.Slot), r.from, r.to, options, cursor)
}

// decode gives each chunk a connection of its own: older servers keep stale state from one call of pgoutput to the next.
func decode(ctx context.Context, source *pg.Endpoint, r request) (_ *chunk, err error) {
	started, config := time.Now(), source.ConnConfig()
	// From PostgreSQL 18 a missing publication is only a warning. The walsender will give it again.
	var warning error
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Code == pgerrcode.ObjectNotInPrerequisiteState {
			warning = errors.New(notice.Message)
		}
	}
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, readBuffer), w)
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			pg.Close(conn)
		}
	}()
	if err := r.prepare(ctx, conn); err != nil {
		return nil, err
	}
	if err := cmp.Or(pg.Script(ctx, conn, r.sql()), warning); err != nil {
		return nil, fmt.Errorf("decode from %s: %w", r.from, err)
	}
	hijacked, err := conn.PgConn().Hijack()
	if err != nil {
		return nil, err
	}
	return &chunk{end: r.to, conn: hijacked.Conn, frontend: hijacked.Frontend, decoded: time.Now(), took: time.Since(started)}, nil
}

func (r request) prepare(ctx context.Context, conn *pgx.Conn) error {
	var started time.Time
	if err := conn.QueryRow(ctx, "SELECT pg_postmaster_start_time()", pgx.QueryExecModeExec).Scan(&started); err != nil {
		return err
	}
	if !started.Equal(r.server) {
		return errOtherServer
	}
	if r.durable == 0 {
		return nil
	}
	return r.advance(ctx, conn, r.durable)
}

// read hands the chunk to the sink, and closes it.
func (c *chunk) read(ctx context.Context, sink Sink) error {
	defer c.close()
	defer context.AfterFunc(ctx, func() { _ = c.conn.SetDeadline(time.Now()) })()
	ask := func(rows int) {
		c.frontend.SendQuery(&pgproto3.Query{String: fmt.Sprintf("FETCH %d FROM %s", rows, cursor)})
	}
	// The first page takes a catalog snapshot, so it must be too small to wait for the reader.
	ask(1)
	for range pagesAhead {
		ask(pageRows)
	}
	for pending, exhausted := 1+pagesAhead, false; pending > 0; pending-- {
		rows, err := c.readPage(ctx, sink)
		if err != nil {
			return err
		}
		if exhausted = exhausted || rows == 0; !exhausted {
			ask(pageRows)
			pending++
		}
	}
	sink.Reached(c.end)
	return nil
}

func (c *chunk) readPage(ctx context.Context, sink Sink) (rows int, err error) {
	if err := c.frontend.Flush(); err != nil {
		return 0, lost(err)
	}
	for {
		message, err := c.frontend.Receive()
		if err != nil {
			return 0, lost(err)
		}
		switch message := message.(type) {
		case *pgproto3.DataRow:
			if err := sink.Decode(ctx, message.Values[0]); err != nil {
				return 0, err
			}
			rows++
		case *pgproto3.ErrorResponse:
			return 0, lost(pgconn.ErrorResponseToPgError(message))
		case *pgproto3.ReadyForQuery:
			return rows, nil
		}
	}
}

func lost(err error) error {
	return problem.Retry(fmt.Errorf("read the backlog from the source: %w", err))
}

// close lets the source delete the chunk.
func (c *chunk) close() { _ = c.conn.Close() }
