//go:build bench

package tests

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// BenchmarkCutover pauses writers on a database of 100 tables and 1,000 sequences, preparing the way back too.
func BenchmarkCutover(b *testing.B) {
	r := newRig(b)
	script := filepath.Join(b.TempDir(), "write.sql")
	require.NoError(b, os.WriteFile(script, []byte("\\set t random(1, 100)\nINSERT INTO t:t (n) VALUES (nextval('s:t'));\n"), 0o600))
	var pauses []time.Duration
	for range rounds {
		p := r.pairFor(pgtest.NewDatabase(b, r.source))
		runSQL(b, p.source,
			inBatches(100, "EXECUTE format('CREATE TABLE t%s (id bigserial PRIMARY KEY, n bigint)', g)"),
			inBatches(900, "EXECUTE format('CREATE SEQUENCE s%s; SELECT nextval(''s%1$s'')', g)"))
		run := p.replicate()
		spawn(b, r.source.Command(context.Background(), "pgbench", "--no-vacuum", "--client=4", "--rate=500", "--time=600", "--file", script, p.source.Name))
		p.source.Await("SELECT count(*) > 5 FROM t1")
		var report subscriber.CutoverReport
		require.NoError(b, json.Unmarshal([]byte(p.cli("cutover", "--reverse", "--json").requireExit(0).stdout.String()), &report))
		run.requireExit(0)
		require.Equal(b, contents(p.source), contents(p.target))
		pauses = append(pauses, time.Duration(report.PausedSeconds*float64(time.Second)))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(pauses, func(pause time.Duration) time.Duration { return pause }).Seconds(), "s-paused")
}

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
