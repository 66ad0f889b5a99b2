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
	// A source that takes this long over a chunk, or is silent for this long while it is read, is given up.
	decodeTimeout, readTimeout = 10 * time.Minute, 2 * time.Minute
	// limitFilesSQL caps a chunk's temporary files, if nothing does yet. It takes a role that may.
	limitFilesSQL = `SELECT set_config('temp_file_limit', '8GB', false) WHERE current_setting('temp_file_limit') = '-1' AND `
)

// chunk is a run of whole transactions that waits on the source to be read.
type chunk struct {
	from, to pg.LSN
	decoded  time.Time
	took     time.Duration
	// size counts the bytes that have been read.
	size int64
	conn net.Conn
	// frontend is the driver's own, and the only way to read: the driver may have a read of conn under way.
	frontend *pgproto3.Frontend
}

// decodeSQL leaves the chunk in a cursor. Moving the copy is an error if the slot has been taken past
// the chunk's start, so no gap can go unseen.
func (f *Fetcher) decodeSQL(c *chunk, major int) string {
	mayLimit := "has_parameter_privilege('temp_file_limit', 'SET');"
	if major < 15 {
		mayLimit = "current_setting('is_superuser')::boolean;"
	}
	name := pg.Literal("pgratchet_backlog_" + strings.ToLower(rand.Text()))
	options := pg.List(f.PluginOptions, func(option [2]string) string { return pg.Literal(option[0]) + ", " + pg.Literal(option[1]) })
	return "BEGIN;" + limitFilesSQL + mayLimit + fmt.Sprintf(`
		SELECT FROM pg_copy_logical_replication_slot(%[2]s, %[1]s, true);
		SELECT FROM pg_replication_slot_advance(%[1]s, '%[3]s');
		DECLARE %[6]s BINARY NO SCROLL CURSOR WITH HOLD FOR SELECT data FROM pg_logical_slot_peek_binary_changes(%[1]s, '%[4]s', NULL, %[5]s);
		COMMIT;
		SELECT FROM pg_drop_replication_slot(%[1]s)`, name, pg.Literal(f.Slot), c.from, c.to, options, cursor)
}

// decode has the source decode the transactions that commit between two positions. Each chunk gets a
// connection of its own: older servers keep stale state from one call of pgoutput to the next.
func (f *Fetcher) decode(ctx context.Context, from, to pg.LSN) (_ *chunk, err error) {
	ctx, cancel := context.WithTimeout(ctx, decodeTimeout)
	defer cancel()
	c, started, config := &chunk{from: from, to: to}, time.Now(), f.source.ConnConfig()
	// From PostgreSQL 18 a missing publication is only a warning. The walsender will give it again.
	var warning error
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Code == pgerrcode.ObjectNotInPrerequisiteState {
			warning = errors.New(notice.Message)
		}
	}
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(impatient{r, c}, readBuffer), w)
	}
	conn, err := f.connect(ctx, config)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			pg.Close(conn)
		}
	}()
	err = pg.Script(ctx, conn, f.decodeSQL(c, pg.Major(conn)))
	if err := cmp.Or(err, warning); err != nil {
		return nil, fmt.Errorf("decode from %s: %w", from, err)
	}
	hijacked, err := conn.PgConn().Hijack()
	if err != nil {
		return nil, err
	}
	c.conn, c.frontend, c.decoded, c.took = hijacked.Conn, hijacked.Frontend, time.Now(), time.Since(started)
	return c, nil
}

// impatient bounds each wait for the source, once the connection is the chunk's.
type impatient struct {
	io.Reader
	chunk *chunk
}

func (i impatient) Read(into []byte) (int, error) {
	if conn := i.chunk.conn; conn != nil {
		_ = conn.SetReadDeadline(time.Now().Add(readTimeout)) // If this fails, so does the read.
	}
	return i.Reader.Read(into)
}

// read hands the chunk to the sink, and closes it.
func (c *chunk) read(ctx context.Context, sink Sink) error {
	defer c.close()
	defer context.AfterFunc(ctx, c.close)()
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
	sink.Reached(c.to)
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
			c.size += int64(len(message.Values[0]))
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
