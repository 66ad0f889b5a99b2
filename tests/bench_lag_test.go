//go:build bench

package tests

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

const (
	steadyRate    = 500
	steadySeconds = 5
	steadySchema  = "CREATE TABLE tick (id bigserial PRIMARY KEY, note text)"
)

// BenchmarkLag measures from a commit's return on the source until a reader of the target sees its row.
func BenchmarkLag(b *testing.B) {
	r := newRig(b)
	lags := map[string][][]time.Duration{}
	for range rounds {
		p := r.pairFor(pgtest.NewDatabase(b, r.source))
		runSQL(b, p.source, steadySchema)
		run := p.replicate()
		lags["pgratchet"] = append(lags["pgratchet"], steadyLags(b, p))
		p.requireEqual()
		run.stop()

		p = r.pairFor(pgtest.NewDatabase(b, r.source))
		p.onBoth(steadySchema)
		runSQL(b, p.source, "CREATE PUBLICATION built_in FOR ALL TABLES")
		subscription := subscribe(b, p.source.URL, p.target, "")
		subscription.awaitCopied()
		lags["built-in"] = append(lags["built-in"], steadyLags(b, p))
		subscription.drop()
	}
	fmt.Println(b.Name())
	for _, engine := range []string{"pgratchet", "built-in"} {
		percentile := func(percent int) float64 {
			return 1000 * median(lags[engine], func(sorted []time.Duration) time.Duration { return sorted[len(sorted)*percent/100] }).Seconds()
		}
		fmt.Printf("  %-15s p50 %5.1f ms   p99 %5.1f ms\n", engine, percentile(50), percentile(99))
		b.ReportMetric(percentile(99), "p99-ms-"+engine)
	}
	b.ReportMetric(0, "ns/op")
}

// steadyLags returns each transaction's lag, sorted.
func steadyLags(b *testing.B, p *pair) []time.Duration {
	const count = steadyRate * steadySeconds
	committed, seen := make([]time.Time, count), make([]time.Time, count)
	writer, reader := p.source.Connect(), p.target.Connect()
	group, ctx := errgroup.WithContext(context.Background())
	started := time.Now()
	group.Go(func() error {
		for i := range count {
			_ = await.Pause(ctx, time.Until(started.Add(time.Duration(i)*time.Second/steadyRate)))
			if _, err := writer.Exec(ctx, "INSERT INTO tick (note) VALUES ('steady')"); err != nil {
				return err
			}
			committed[i] = time.Now()
		}
		return nil
	})
	group.Go(func() error {
		next := 0
		return await.Poll(ctx, time.Millisecond, func() (bool, error) {
			var visible int
			err := reader.QueryRow(ctx, "SELECT coalesce(max(id), 0) FROM tick").Scan(&visible)
			for now := time.Now(); next < visible; next++ {
				seen[next] = now
			}
			return next == count, err
		})
	})
	require.NoError(b, group.Wait())
	if rate := count / committed[count-1].Sub(started).Seconds(); rate < 0.95*steadyRate {
		fmt.Printf("  the source only reached %.0f transactions a second\n", rate)
	}
	lags := make([]time.Duration, count)
	for i := range lags {
		lags[i] = seen[i].Sub(committed[i])
	}
	slices.Sort(lags)
	return lags
}
