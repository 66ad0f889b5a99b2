package pgratchettest

import (
	"context"
	"time"

	"github.com/pgratchet/pgratchet/subscriber"
)

// DefaultTimeout is how long this package waits for anything, unless it is told otherwise.
const DefaultTimeout = 2 * time.Minute

// T is the part of [testing.TB] that is used here.
type T interface {
	Helper()
	Fatalf(format string, arguments ...any)
}

// RequireEqual waits until the subscription's target has caught up, and fails the test, naming
// each differing row by key and column, unless every row and sequence equals the source's.
// The source may be written meanwhile. Differences in the schema do not fail it.
//
// It gives up after DefaultTimeout. For another limit, call [subscriber.Wait] and [subscriber.Verify].
func RequireEqual(t T, config subscriber.Config) {
	t.Helper()
	config.PGBin = toolsOr(config.PGBin)
	ctx, cancel := context.WithTimeout(context.Background(), DefaultTimeout)
	defer cancel()
	if err := subscriber.Wait(ctx, config); err != nil {
		t.Fatalf("the target did not catch up: %v", err)
		return
	}
	report, err := subscriber.Verify(ctx, config, subscriber.VerifyOptions{AllowDrift: true})
	if err != nil {
		t.Fatalf("the target could not be compared with the source: %v", err)
	} else if !report.Equal {
		t.Fatalf("the target differs from the source:\n%s", report)
	}
}
