package await

import "context"

// Lock is a mutex whose wait ends with a context. Waiters get it in the order they came,
// so a loop that takes it again and again starves nobody.
type Lock struct{ held chan struct{} }

// NewLock returns a free lock.
func NewLock() Lock { return Lock{held: make(chan struct{}, 1)} }

// Do runs work while holding the lock, unless ctx ends before it is free.
func (l Lock) Do(ctx context.Context, work func() error) error {
	select {
	case l.held <- struct{}{}:
		defer func() { <-l.held }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
