package await

import (
	"context"
	"time"
)

// Pause waits for the duration, or until ctx ends.
func Pause(ctx context.Context, duration time.Duration) error { return Until(ctx, nil, duration) }

// Poll calls done, ever less often up to slowest, until it says yes or fails.
func Poll(ctx context.Context, slowest time.Duration, done func() (bool, error)) error {
	for pause := time.Millisecond; ; pause = min(pause+pause/2, slowest) {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if err := Pause(ctx, pause); err != nil {
			return err
		}
	}
}

// Until is Pause that also ends when the channel delivers or is closed.
func Until(ctx context.Context, woken <-chan struct{}, atMost time.Duration) error {
	timer := time.NewTimer(atMost)
	defer timer.Stop()
	select {
	case <-woken:
		return nil
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
