package subscriber

import (
	"errors"

	"github.com/pgratchet/pgratchet/apply"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// LSN is a position in the source's write-ahead log. It prints as PostgreSQL prints it.
type LSN = pg.LSN

// ParseLSN reads a position such as 0/16B3748.
func ParseLSN(text string) (LSN, error) { return pg.ParseLSN(text) }

// Problem is an error that retrying cannot fix: its Object, its Cause, and the Fix.
type Problem = problem.Problem

// ConflictError is a source transaction that does not fit the target. Its Commit is what Skip takes.
type ConflictError = apply.Conflict

// Errors to test for with errors.Is.
var (
	// ErrInvalidConfig means that the call itself is wrong, whatever the databases hold.
	ErrInvalidConfig = errors.New("invalid configuration")
	// ErrBlocked means that the checks before a run or a cutover found a blocker.
	ErrBlocked = errors.New("the checks found a blocker")
	// ErrLost means that the stream has a gap. The error names the range of changes that is lost.
	ErrLost = errors.New("the stream has a gap")
	// ErrNotFound means that the target holds no subscription of that name.
	ErrNotFound = origin.ErrNotFound
)

// classified gives an error a class for errors.Is, and leaves its message as it is.
type classified struct {
	error
	class error
}

func (c classified) Unwrap() []error { return []error{c.error, c.class} }

func classify(err, class error) error {
	if err == nil {
		return nil
	}
	return classified{err, class}
}

// blocked joins blockers into one ErrBlocked, or returns nil if there are none.
func blocked(blockers []*Problem) error {
	errs := make([]error, len(blockers))
	for i, blocker := range blockers {
		errs[i] = blocker
	}
	return classify(errors.Join(errs...), ErrBlocked)
}
