//go:build bench

package tests

import (
	"fmt"
	"testing"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// BenchmarkVerify times the whole command, with one job, against one process of the source that scans the table.
func BenchmarkVerify(b *testing.B) {
	r := newRig(b)
	p := r.pairFor(pgtest.NewDatabase(b, r.source))
	runSQL(b, p.source,
		"CREATE TABLE payment (id bigint, account int, amount numeric(12, 2), at timestamptz, reference uuid, settled boolean, note text)",
		`INSERT INTO payment SELECT g, g % 1000, g / 100.0, timestamptz '2026-01-01' + g * interval '1 s', md5(g::text)::uuid, g % 2 = 0, 'payment ' || g
			FROM generate_series(1, 4000000) g`,
		"ALTER TABLE payment ADD PRIMARY KEY (id)", "VACUUM (ANALYZE)")
	p.replicate()
	runSQL(b, p.target, "VACUUM")
	scan := func(sql string) cost {
		return r.measure(func() *process {
			runSQL(b, p.source, "SET max_parallel_workers_per_gather = 0; SET enable_indexonlyscan = off; SET jit = off", sql)
			return nil
		})
	}
	var verifies, reads, counts []cost
	for range rounds {
		verifies = append(verifies, r.measure(func() *process { return p.cli("verify", "--jobs", "1").requireExit(0) }))
		reads = append(reads, scan("SELECT count(payment.*) FROM payment"))
		counts = append(counts, scan("SELECT count(*) FROM payment"))
	}
	fmt.Println(b.Name())
	took := summarize("verify", verifies).wall.Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took/summarize("scan of the rows", reads).wall.Seconds(), "scans")
	b.ReportMetric(took/summarize("count(*)", counts).wall.Seconds(), "counts")
}
