package tablesync

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// pool lends out a limited number of connections, opened as they are needed, first come first served.
type pool struct {
	endpoint *pg.Endpoint
	// free holds nil for a connection not yet opened.
	free chan *pgx.Conn
}

func newPool(endpoint *pg.Endpoint, size int) *pool {
	p := &pool{endpoint: endpoint, free: make(chan *pgx.Conn, size)}
	for range size {
		p.free <- nil
	}
	return p
}

// use lends a connection to work. One that work leaves broken or in a transaction is closed.
func (p *pool) use(ctx context.Context, work func(*pgx.Conn) error) (err error) {
	var conn *pgx.Conn
	select {
	case conn = <-p.free:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() {
		if conn != nil && (conn.IsClosed() || conn.PgConn().TxStatus() != 'I') {
			pg.Close(conn)
			conn = nil
		}
		p.free <- conn
	}()
	if conn == nil {
		if conn, err = p.endpoint.Connect(ctx); err != nil {
			return err
		}
	}
	return work(conn)
}

// close closes the connections. None may be lent out.
func (p *pool) close() {
	for range cap(p.free) {
		if conn := <-p.free; conn != nil {
			pg.Close(conn)
		}
	}
}
