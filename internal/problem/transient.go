package problem

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
)

// Retry marks err as worth another attempt, whatever it wraps.
func Retry(err error) error { return retryable{err} }

type retryable struct{ error }

func (r retryable) Unwrap() error { return r.error }

// Transient reports whether trying again, on new connections, can cure err.
func Transient(err error) bool {
	if _, marked := errors.AsType[retryable](err); marked {
		return true
	}
	if explained(err) {
		return false
	}
	if code := Code(err); code != "" {
		return transientCode(code)
	}
	if _, network := errors.AsType[*net.OpError](err); network {
		return true
	}
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return true
	}
	for _, cut := range []error{
		io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed, pgconn.ErrConnClosed, driver.ErrBadConn,
		syscall.ECONNRESET, syscall.EPIPE, context.Canceled, context.DeadlineExceeded,
	} {
		if errors.Is(err, cut) {
			return true
		}
	}
	return pgconn.Timeout(err)
}

func transientCode(code string) bool {
	switch code {
	case pgerrcode.ObjectInUse, pgerrcode.LockNotAvailable, pgerrcode.ReadOnlySQLTransaction,
		pgerrcode.IdleInTransactionSessionTimeout, pgerrcode.IOError:
		return true
	case pgerrcode.DatabaseDropped, pgerrcode.ConfigurationLimitExceeded:
		return false
	}
	return pgerrcode.IsConnectionException(code) || pgerrcode.IsTransactionRollback(code) ||
		pgerrcode.IsInsufficientResources(code) || pgerrcode.IsOperatorIntervention(code)
}

// Code returns the SQLSTATE in err, or "" when the server did not send one.
func Code(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

func explained(err error) bool {
	_, ok := errors.AsType[*Problem](err)
	return ok
}
