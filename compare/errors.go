package compare

import (
	"errors"

	"github.com/jackc/pgerrcode"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Errors to test for with [errors.Is]. A server's own error can be found with [errors.As], as a *pgconn.PgError.
var (
	// ErrInvalidOptions means that a connection string or an option is wrong, or names what the source does not have.
	ErrInvalidOptions = errors.New("invalid options")
	// ErrUnreachable means that a server did not answer.
	ErrUnreachable = pg.ErrUnreachable
	// ErrDenied means that a server refused the login, or the role may not read something.
	ErrDenied = errors.New("access denied")
)

// Error says what could not be compared, and what a person can do about it. Find it with [errors.As]. Its wording may change.
type Error struct {
	// Object is the table, sequence, option or server concerned. It reads as the subject of Cause.
	Object, Cause string
	// Fix is "" if none is known.
	Fix string
	// Err is the underlying error, if there is one.
	Err error
}

// Error returns the object and the cause, and the fix on a line of its own.
func (e *Error) Error() string {
	return (&problem.Problem{Object: e.Object, Cause: e.Cause, Fix: e.Fix, Err: e.Err}).Error()
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

func invalid(err error) error { return problem.Tag(err, ErrInvalidOptions) }

// typed lets a caller find this package's errors in place of the internal ones.
func typed(err error) error {
	switch code := problem.Code(err); {
	case errors.Is(err, problem.ErrInvalidConfig):
		err = invalid(err)
	case code == pgerrcode.InsufficientPrivilege || pgerrcode.IsInvalidAuthorizationSpecification(code):
		err = problem.Tag(err, ErrDenied)
	}
	if found, ok := errors.AsType[*problem.Problem](err); ok {
		return problem.Tag(err, &Error{Object: found.Object, Cause: found.Cause, Fix: found.Fix, Err: found.Err})
	}
	return err
}
