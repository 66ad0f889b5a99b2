//go:build bench

package tests

import (
	"testing"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// BenchmarkVerify times the whole command, with one job, on pgbench's million accounts.
func BenchmarkVerify(b *testing.B) {
	r := newRig(b)
	p := r.pairFor(pgtest.NewDatabase(b, r.source))
	runClient(b, p.source, "pgbench", "--initialize", "--scale=10", "--quiet")
	p.replicate("--include", "pgbench_accounts")
	runSQL(b, p.target, "VACUUM")
	var costs []cost
	for range rounds {
		costs = append(costs, r.measure(func() *process { return p.cli("verify", "--jobs", "1").requireExit(0) }))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1e6/summarize("verify", costs).wall.Seconds(), "rows/s")
}
