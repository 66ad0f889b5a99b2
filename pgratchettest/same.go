package pgratchettest

import (
	"cmp"
	"context"
	"time"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/await"
)

// SameOptions modify [RequireSame].
type SameOptions struct {
	compare.Options
	// Timeout is how long the assertion may take. The default is DefaultTimeout.
	Timeout time.Duration
	// Eventually compares again and again until the two are equal, or the Timeout is over. It is for a target that something else is filling.
	Eventually bool
}

// retryInterval is the longest pause between two comparisons.
const retryInterval = 200 * time.Millisecond

// RequireSame fails the test, with a diff, unless the target has the source's rows, sequences and schema.
// Each is a connection string, a *pgxpool.Pool or a *sql.DB. It takes at most one set of options.
func RequireSame[Source, Target compare.Database](t T, source Source, target Target, options ...SameOptions) {
	t.Helper()
	chosen := only(t, options)
	chosen.PGBin, chosen.WholeRows = toolsOr(chosen.PGBin), true
	chosen.Timeout, chosen.MaxRows = cmp.Or(chosen.Timeout, DefaultTimeout), cmp.Or(chosen.MaxRows, shownRows)
	ctx, cancel := context.WithTimeout(context.Background(), chosen.Timeout)
	defer cancel()
	var last *compare.Report
	err := await.Poll(ctx, retryInterval, func() (bool, error) {
		report, err := compare.Between(ctx, source, target, chosen.Options)
		if err != nil {
			return true, err
		}
		last = report
		return report.Equal || !chosen.Eventually, nil
	})
	switch timedOut := err != nil && ctx.Err() != nil; {
	case timedOut && last != nil:
		t.Fatalf("after %s, the target still differs from the source:\n%s", chosen.Timeout, last.Diff())
	case timedOut:
		t.Fatalf("the comparison took longer than %s: %v", chosen.Timeout, err)
	case err != nil:
		t.Fatalf("the target could not be compared with the source: %v", err)
	case !last.Equal:
		t.Fatalf("the target differs from the source:\n%s", last.Diff())
	case len(last.Tables)+len(last.Sequences) == 0:
		t.Fatalf("the source has no table or sequence to compare, so nothing is proven")
	}
}

// shownRows is how many differing rows of a table a failure lists, unless the options say.
const shownRows = 20
