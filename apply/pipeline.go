package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/problem"
)

const (
	// pipelineStatements go out before their results are read, and pipelineBytes before the rest is queued.
	pipelineStatements = 2000
	pipelineBytes      = 32 << 10
	// maxPrepared bounds the server's memory: each pattern of unsent values is a statement.
	maxPrepared = 5000
	anyRows     = -1
)

// expectation is what a queued statement must do.
type expectation struct {
	rows int64
	// change is nil for a statement that writes a set, or no change at all.
	change *change.Change
	// otherwise replaces the rejection for a wrong number of rows.
	otherwise error
	// prepares is the SQL, if it is only being prepared.
	prepares string
}

// rejection is a statement that the target refused, or that found the wrong number of rows.
type rejection struct {
	change *change.Change
	// err is nil if it is about the number of rows.
	err  error
	rows int64
}

func (r *rejection) Error() string {
	if r.err != nil {
		return r.err.Error()
	}
	return fmt.Sprintf("a statement found %d rows", r.rows)
}

func (r *rejection) Unwrap() error { return r.err }

// reject wraps an error that is the data's fault, and passes on any other.
func reject(c *change.Change, err error) error {
	if err == nil || problem.Transient(err) || problem.Code(err) == "" {
		return err
	}
	return &rejection{change: c, err: err}
}

// pipeline sends many statements in one round trip and checks what each did. The target
// starts on them while more are queued. Nothing else may use the connection until they are flushed.
type pipeline struct {
	conn *pgx.Conn
	// open is nil while nothing is queued.
	open     *pgconn.Pipeline
	expected []expectation
	// unsent counts the bytes of arguments that are still here.
	unsent int
	// prepared maps SQL to its statement's name.
	prepared map[string]string
	serial   int
	// latency is zero until it has been measured.
	latency time.Duration
}

func newPipeline(conn *pgx.Conn) *pipeline {
	return &pipeline{conn: conn, prepared: map[string]string{}}
}

// add returns where to put one more statement.
func (p *pipeline) add(ctx context.Context, expect expectation) *pgconn.Pipeline {
	if p.open == nil {
		p.open = p.conn.PgConn().StartPipeline(ctx)
	}
	p.expected = append(p.expected, expect)
	return p.open
}

// command queues a statement that has no arguments and no result to check.
func (p *pipeline) command(ctx context.Context, sql string) {
	p.add(ctx, expectation{rows: anyRows}).SendQueryParams(sql, nil, nil, nil, nil)
}

// queue adds a statement. The arguments may be reused afterwards.
func (p *pipeline) queue(ctx context.Context, sql string, arguments [][]byte, formats []int16, expect expectation) error {
	name, known := p.prepared[sql]
	if !known {
		var err error
		if name, err = p.prepare(ctx, sql, expect.change); err != nil {
			return err
		}
	}
	if expect.change != nil && expect.change.Large() {
		return p.execLarge(ctx, name, arguments, formats, expect)
	}
	p.add(ctx, expect).SendQueryPrepared(name, arguments, formats, nil)
	for _, argument := range arguments {
		p.unsent += len(argument)
	}
	switch {
	case len(p.expected) >= pipelineStatements:
		return p.flush()
	case p.unsent >= pipelineBytes:
		p.unsent = 0
		return p.open.Flush()
	}
	return nil
}

func (p *pipeline) prepare(ctx context.Context, sql string, c *change.Change) (string, error) {
	if len(p.prepared) >= maxPrepared {
		if err := p.deallocate(ctx); err != nil {
			return "", err
		}
	}
	p.serial++
	name := "apply_" + strconv.Itoa(p.serial)
	p.add(ctx, expectation{rows: anyRows, change: c, prepares: sql}).SendPrepare(name, sql, nil)
	p.prepared[sql] = name
	return name, nil
}

func (p *pipeline) deallocate(ctx context.Context) error {
	if len(p.prepared) == 0 {
		return nil
	}
	if err := p.flush(); err != nil {
		return err
	}
	clear(p.prepared)
	return p.conn.DeallocateAll(ctx)
}

// roundTrip returns how far away the target is. It takes the best of a few tries, once.
func (p *pipeline) roundTrip(ctx context.Context) (time.Duration, error) {
	if p.latency > 0 {
		return p.latency, nil
	}
	if err := p.flush(); err != nil {
		return 0, err
	}
	var tries [3]time.Duration
	for i := range tries {
		started := time.Now()
		if err := p.conn.Ping(ctx); err != nil {
			return 0, err
		}
		tries[i] = time.Since(started)
	}
	p.latency = slices.Min(tries[:])
	return p.latency, nil
}

// flush waits for all that is queued, and returns the first thing that went wrong.
func (p *pipeline) flush() error {
	if p.open == nil {
		return nil
	}
	open, expected := p.open, p.expected
	p.open, p.expected, p.unsent = nil, p.expected[:0], 0
	var wrongCount error
	err := open.Sync()
	for _, want := range expected {
		var rows int64
		if err == nil {
			rows, err = nextCount(open)
			err = reject(want.change, err)
		}
		if err != nil {
			// After an error the server passes over the rest.
			delete(p.prepared, want.prepares)
		} else if wrongCount == nil && want.rows != anyRows && want.rows != rows {
			wrongCount = cmp.Or[error](want.otherwise, &rejection{change: want.change, rows: rows})
		}
	}
	err = cmp.Or(err, open.Close())
	if _, rejected := errors.AsType[*rejection](err); wrongCount != nil && (err == nil || rejected) {
		return wrongCount
	}
	return err
}

func nextCount(open *pgconn.Pipeline) (int64, error) {
	result, err := open.GetResults()
	if err != nil {
		return 0, err
	}
	switch result := result.(type) {
	case *pgconn.StatementDescription:
		return 0, nil
	case *pgconn.ResultReader:
		tag, err := result.Close()
		return tag.RowsAffected(), err
	}
	return 0, fmt.Errorf("the target answered a statement with %T", result)
}
