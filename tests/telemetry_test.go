package tests

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// watched is a run that serves --metrics.
type watched struct {
	*process
	url string
}

func (p *pair) runWatched(variables []string, flags ...string) watched {
	p.t.Helper()
	run := p.cliWith(variables, append([]string{"run", "--metrics", "127.0.0.1:0"}, flags...)...)
	run.awaitLog("serving /metrics")
	return watched{run, "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(run.stderr.String())}
}

func (w watched) get(path string) (code int, body string) {
	w.t.Helper()
	response, err := http.Get(w.url + path)
	require.NoError(w.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	return response.StatusCode, string(text)
}

func (w watched) awaitCode(path string, want int) {
	w.t.Helper()
	pgtest.Eventually(w.t, path+" to answer "+http.StatusText(want), func() bool { code, _ := w.get(path); return code == want })
}

var sampleLine = regexp.MustCompile(`(?m)^pgratchet_(\w+)\{subscription="\w+"\} (\S+)$`)

// awaitMetrics scrapes until the condition holds. The names are without their prefix.
func (w watched) awaitMetrics(what string, condition func(map[string]float64) bool) (metrics map[string]float64) {
	w.t.Helper()
	pgtest.Eventually(w.t, what, func() bool {
		_, page := w.get("/metrics")
		metrics = map[string]float64{}
		for _, match := range sampleLine.FindAllStringSubmatch(page, -1) {
			metrics[match[1]], _ = strconv.ParseFloat(match[2], 64)
		}
		return condition(metrics)
	})
	return metrics
}

func TestMetricsAndSpansMatchTheWorkDone(t *testing.T) {
	t.Parallel()
	// The limit makes the source say how much WAL is safe.
	source := pgtest.Private(t, pgtest.Source(t), pgserver.Options{Settings: map[string]string{"max_slot_wal_keep_size": "1GB"}})
	p, otlp := newPairOn(t, source, pgtest.Target(t)), startCollector(t, "http/protobuf")
	p.source.Exec(`CREATE TABLE item (id serial PRIMARY KEY, note text DEFAULT 'a row value');` + addItems)
	size := p.source.Int("SELECT pg_relation_size('item')")
	run := p.runWatched(otlp.variables, "--on-conflict", "source-wins")
	run.awaitCode("/readyz", http.StatusOK)

	// One batch, held up by a lock: 5 inserts, and an update of a row that the target lacks.
	p.target.Exec("DELETE FROM item WHERE id = 1")
	release := hold(t, p.target, "LOCK item")
	started := time.Now()
	p.source.Exec("INSERT INTO item SELECT FROM generate_series(1, 5); UPDATE item SET note = 'a row value too' WHERE id = 1")
	behind := run.awaitMetrics("the lag to grow", func(m map[string]float64) bool { return m["lag_seconds"] > 2 })
	require.Less(t, behind["lag_seconds"], time.Since(started).Seconds()+5)
	require.Positive(t, behind["lag_bytes"])
	require.Zero(t, behind["changes_applied_total"])
	p.awaitStatus("the lag to be stored", func(s *subscriber.StatusReport) bool { return s.LagSeconds > 2 })
	release()

	metrics := run.awaitMetrics("no lag", func(m map[string]float64) bool { return m["lag_seconds"] == 0 && m["apply_batches_total"] > 0 })
	require.Subset(t, metrics, map[string]float64{
		"connected": 1, "slot_healthy": 1, "objects": 2, "objects_ready": 2, "lag_bytes": 0,
		"copy_rows": 10, "copy_done_bytes": float64(size), "copy_size_bytes": float64(size),
		"apply_batches_total": 1, "changes_applied_total": 6, "changes_spooled_total": 0, "changes_skipped_total": 0,
		"conflicts_total": 1, "reconnects_total": 0,
	})
	// The first sync, and the inserts, which a poll may have caught half way.
	require.Contains(t, []float64{2, 3}, metrics["sequence_advances_total"])
	require.GreaterOrEqual(t, metrics["apply_wal_bytes_total"], behind["lag_bytes"])
	require.Positive(t, metrics["slot_retained_bytes"])
	require.InEpsilon(t, 1<<30, metrics["slot_safe_bytes"], 0.1)
	requireNamedAreServed(t, metrics)

	require.NoError(t, source.Stop(t.Context()))
	run.awaitCode("/readyz", http.StatusServiceUnavailable)
	run.awaitCode("/healthz", http.StatusOK)
	outage := run.awaitMetrics("the outage to show", func(m map[string]float64) bool { return m["reconnects_total"] > 0 })
	require.Zero(t, outage["connected"])
	require.NotContains(t, outage, "slot_retained_bytes")
	_, page := run.get("/metrics")
	run.stop()
	require.NoError(t, source.Resume(t.Context()))

	require.NotContains(t, page+otlp.received(), "row value")
	require.EqualValues(t, 6, otlp.sums["pgratchet.changes.applied"])
	spans, changes := map[string]int{}, int64(0)
	for _, span := range otlp.spans {
		spans[span.Name]++
		for _, attribute := range span.Attributes {
			if attribute.Key == "changes" {
				changes += attribute.Value.GetIntValue()
			}
		}
	}
	require.EqualValues(t, 6, changes)
	require.Equal(t, 1, spans["copy"])
	require.Positive(t, spans["sequence sync"])
}

func requireNamedAreServed(t *testing.T, served map[string]float64) {
	t.Helper()
	for _, file := range []string{"../packaging/prometheus/alerts.yml", "../packaging/grafana/dashboard.json", "../docs/monitoring.md"} {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		named := regexp.MustCompile(`pgratchet_(\w+)`).FindAllStringSubmatch(string(text), -1)
		require.NotEmpty(t, named, file)
		for _, name := range named {
			require.Contains(t, served, name[1], file)
		}
	}
	manual, err := os.ReadFile("../docs/monitoring.md")
	require.NoError(t, err)
	for name := range served {
		require.Contains(t, string(manual), "`pgratchet_"+name+"`")
	}
}

func TestSkippedChangesAreCountedOverGRPC(t *testing.T) {
	t.Parallel()
	p, otlp := newPair(t), startCollector(t, "grpc")
	p.source.Exec(createItems)
	first := p.replicate()
	p.target.Exec("INSERT INTO item VALUES (1)")
	p.source.Exec(addItems)
	first.requireExit(1)
	p.cli("skip", "--lsn", p.status().FailedLSN.String()).requireExit(0)
	p.source.Exec("INSERT INTO item DEFAULT VALUES")
	run := p.runWatched(otlp.variables)
	p.waitFor(run.process)
	run.stop()
	require.Contains(t, otlp.received(), "sequence sync")
	require.Subset(t, otlp.sums, map[string]int64{"pgratchet.changes.skipped": 10, "pgratchet.changes.applied": 1, "pgratchet.conflicts": 0})
}

func TestSilentCollectorDoesNotHoldUpTheExit(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			p.source.Exec(createItems)
			// With these timeouts, a run that waited for its exporters would outlast the test.
			const hour = "3600000"
			run := p.runWatched([]string{
				"OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol, "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listen(t).Addr().String(),
				"OTEL_EXPORTER_OTLP_TIMEOUT=" + hour, "OTEL_BSP_EXPORT_TIMEOUT=" + hour, "OTEL_METRIC_EXPORT_TIMEOUT=" + hour,
			})
			run.awaitLog("every table is ready")
			run.stop()
			require.Contains(t, run.stderr.String(), "could not be sent")
		})
	}
}

func TestMetricsAddressThatCannotBeServed(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	require.Contains(t, p.run("--metrics", "9477").requireExit(2).stderr.String(), "such as localhost:9477")
	require.Contains(t, p.run("--metrics", listen(t).Addr().String()).requireExit(1).stderr.String(), "address already in use")
	require.False(t, p.target.Bool("SELECT to_regnamespace('pgratchet') IS NOT NULL"))
}
