package problem

import (
	"errors"
)

// The classes. Package subscriber exports and describes them.
var (
	ErrInvalidConfig = errors.New("invalid configuration")
	ErrBlocked       = errors.New("the checks found a blocker")
	ErrLost          = errors.New("the stream has a gap")
)

type tagged struct {
	error
	class error
}

func (t tagged) Unwrap() []error { return []error{t.error, t.class} }

// Tag has errors.Is and errors.As find class in err, and leaves its message as it is. Nil stays nil.
func Tag(err, class error) error {
	if err == nil {
		return nil
	}
	return tagged{err, class}
}

// Blocked joins blockers into one ErrBlocked, or returns nil if there are none.
func Blocked(blockers ...*Problem) error {
	errs := make([]error, len(blockers))
	for i, blocker := range blockers {
		errs[i] = blocker
	}
	return Tag(errors.Join(errs...), ErrBlocked)
}
