package pg

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/puddle/v2"
)

// Pool lends out a limited number of connections, opened as they are needed, first come first served.
type Pool struct{ connections *puddle.Pool[*pgx.Conn] }

// NewPool returns a pool of at least one connection, which the caller must Close.
func NewPool(endpoint *Endpoint, size int) *Pool {
	// Only a size below one is an error.
	connections, _ := puddle.NewPool(&puddle.Config[*pgx.Conn]{
		Constructor: endpoint.Connect, Destructor: func(conn *pgx.Conn) { Close(conn) }, MaxSize: int32(max(size, 1)),
	})
	return &Pool{connections}
}

// Use lends a connection to work. Unless work succeeds and leaves it idle, it is closed, and with it its locks.
func (p *Pool) Use(ctx context.Context, work func(*pgx.Conn) error) error {
	lent, err := p.connections.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := lent.Value()
	err = work(conn)
	if err != nil || conn.IsClosed() || conn.PgConn().TxStatus() != 'I' {
		lent.Destroy()
	} else {
		lent.Release()
	}
	return err
}

// CloseIdle closes the connections that are not lent out.
func (p *Pool) CloseIdle() {
	for _, idle := range p.connections.AcquireAllIdle() {
		idle.Destroy()
	}
}

// Close waits until all connections are back, and closes them.
func (p *Pool) Close() { p.connections.Close() }
