package apply

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/problem"
)

const (
	pipelineStatements = 2000
	pipelineBytes      = 1 << 20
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

// pipeline sends many statements in one round trip and checks what each did.
type pipeline struct {
	conn     *pgx.Conn
	batch    *pgconn.Batch
	expected []expectation
	bytes    int
	// prepared maps SQL to its statement's name.
	prepared map[string]string
	serial   int
}

func newPipeline(conn *pgx.Conn) *pipeline {
	return &pipeline{conn: conn, batch: &pgconn.Batch{}, prepared: map[string]string{}}
}

// command queues a statement that has no arguments and no result to check.
func (p *pipeline) command(sql string) {
	p.batch.ExecParams(sql, nil, nil, nil, nil)
	p.expected = append(p.expected, expectation{rows: anyRows})
}

// queue adds a statement, sending what is queued if that is much. The arguments are copied.
func (p *pipeline) queue(ctx context.Context, sql string, arguments [][]byte, formats []int16, expect expectation) error {
	name, known := p.prepared[sql]
	if !known {
		var err error
		if name, err = p.prepare(ctx, sql, expect.change); err != nil {
			return err
		}
	}
	p.batch.ExecPrepared(name, arguments, formats, nil)
	p.expected = append(p.expected, expect)
	for _, argument := range arguments {
		p.bytes += len(argument)
	}
	if len(p.expected) < pipelineStatements && p.bytes < pipelineBytes {
		return nil
	}
	return p.flush(ctx)
}

func (p *pipeline) prepare(ctx context.Context, sql string, c *change.Change) (string, error) {
	if err := p.flush(ctx); err != nil {
		return "", err
	}
	if len(p.prepared) >= maxPrepared {
		if err := p.deallocate(ctx); err != nil {
			return "", err
		}
	}
	p.serial++
	name := "apply_" + strconv.Itoa(p.serial)
	if _, err := p.conn.PgConn().Prepare(ctx, name, sql, nil); err != nil {
		return "", reject(c, err)
	}
	p.prepared[sql] = name
	return name, nil
}

func (p *pipeline) deallocate(ctx context.Context) error {
	if len(p.prepared) == 0 {
		return nil
	}
	clear(p.prepared)
	return p.conn.DeallocateAll(ctx)
}

// flush sends what is queued, and returns the first thing that went wrong.
func (p *pipeline) flush(ctx context.Context) error {
	if len(p.expected) == 0 {
		return nil
	}
	expected, results := p.expected, p.conn.PgConn().ExecBatch(ctx, p.batch)
	p.discard()
	var wrongCount error
	done := 0
	for ; done < len(expected) && results.NextResult(); done++ {
		tag, err := results.ResultReader().Close()
		if err != nil {
			break
		}
		if want := expected[done]; wrongCount == nil && want.rows != anyRows && want.rows != tag.RowsAffected() {
			if wrongCount = want.otherwise; wrongCount == nil {
				wrongCount = &rejection{change: want.change, rows: tag.RowsAffected()}
			}
		}
	}
	err := results.Close()
	if err != nil && done < len(expected) {
		err = reject(expected[done].change, err)
	}
	if _, rejected := errors.AsType[*rejection](err); wrongCount != nil && (err == nil || rejected) {
		return wrongCount
	}
	return err
}

func (p *pipeline) discard() {
	p.batch, p.expected, p.bytes = &pgconn.Batch{}, p.expected[:0], 0
}
