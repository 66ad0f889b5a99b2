//go:build bench

package tests

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func BenchmarkDrain(b *testing.B) {
	speedups, shares, count := 1.0, 1.0, 0.0
	for _, workload := range ordinaryBacklogs {
		b.Run(workload.name, func(b *testing.B) {
			speedup, share := benchmarkDrain(b, workload)
			speedups, shares, count = speedups*speedup, shares*share, count+1
		})
	}
	fmt.Printf("Drain, geometric mean of %.0f workloads: %.2f× the built-in, with %.2f of its target CPU\n",
		count, math.Pow(speedups, 1/count), math.Pow(shares, 1/count))
}

func BenchmarkAwkwardDrain(b *testing.B) {
	for _, workload := range awkwardBacklogs {
		b.Run(workload.name, func(b *testing.B) { benchmarkDrain(b, workload) })
	}
}

// benchmarkDrain has every run of either engine drain the very same backlog, each from its own slot
// into its own database. The time runs from starting the engine until it is live again: the
// backlog is visible, and so is a row that was written only then.
func benchmarkDrain(b *testing.B, workload backlog) (speedup, targetShare float64) {
	r := newRigWith(b, nil, workload.targetSettings)
	source := pgtest.NewDatabase(b, r.source)
	schema := workload.schema + "; CREATE TABLE finish (id int PRIMARY KEY)"
	runSQL(b, source, schema, workload.seed, "VACUUM (FREEZE, ANALYZE)", "CREATE PUBLICATION built_in FOR ALL TABLES")
	away := func(database *pgtest.Database) string {
		if workload.latency == 0 {
			return database.URL
		}
		link := newProxy(b, database)
		_, err := link.toxic.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": "latency", "attributes": {"latency": %d}}`, workload.latency)))
		require.NoError(b, err)
		return link.url
	}
	sourceURL := away(source)
	var (
		pairs         []*pair
		subscriptions []builtIn
	)
	for range rounds {
		p, target := r.pairFor(source), pgtest.NewDatabase(b, r.target)
		for _, database := range []*pgtest.Database{p.target, target} {
			runSQL(b, database, schema, workload.seed, workload.onTarget, "VACUUM (FREEZE, ANALYZE)")
		}
		p.replicate("--copy", "none").stop()
		p.config.Source, p.config.Target = sourceURL, away(p.target)
		pairs, subscriptions = append(pairs, p), append(subscriptions, subscribe(b, sourceURL, target, ", copy_data = false, enabled = false"))
	}
	runSQL(b, source, "SELECT pg_create_logical_replication_slot('limit_of_decoding', 'pgoutput')", "SET enable_seqscan = off", workload.writes)
	writer, written := source.Connect(), 0
	finish := func() string {
		written++
		require.NoError(b, pg.Script(b.Context(), writer, fmt.Sprintf("INSERT INTO finish VALUES (%d)", written)))
		return fmt.Sprintf("SELECT EXISTS (SELECT FROM finish WHERE id = %d)", written)
	}
	drain := func(target *pgtest.Database, start func() *process) cost {
		watcher, drained := target.Connect(), finish()
		c := r.measure(func() *process {
			client := start()
			awaitTrue(b, watcher, drained)
			awaitTrue(b, watcher, finish())
			return client
		})
		require.Equal(b, contents(source), contents(target))
		return c
	}

	var ours, theirs, decoding []cost
	for i, p := range pairs {
		var run *process
		ours = append(ours, drain(p.target, func() *process {
			run = p.run()
			return run
		}))
		run.stop()
		theirs = append(theirs, drain(subscriptions[i].target, func() *process {
			subscriptions[i].alter("ENABLE")
			return nil
		}))
		subscriptions[i].drop()
		decoding = append(decoding, r.measure(func() *process {
			require.NoError(b, pg.Script(b.Context(), writer, `SELECT count(*)
				FROM pg_logical_slot_peek_binary_changes('limit_of_decoding', NULL, NULL, 'proto_version', '1', 'publication_names', 'built_in')`))
			return nil
		}))
	}
	fmt.Println(b.Name())
	pgratchet, peer := summarize("pgratchet", ours), summarize("built-in", theirs)
	summarize("decoding alone", decoding)
	speedup, targetShare = peer.wall.Seconds()/pgratchet.wall.Seconds(), pgratchet.target.Seconds()/peer.target.Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(speedup, "×built-in")
	b.ReportMetric(targetShare, "of-its-target-CPU")
	return speedup, targetShare
}

// BenchmarkMemory reports the peak for the bulk workload, for ten times that, and for one huge transaction.
func BenchmarkMemory(b *testing.B) {
	for _, workload := range []backlog{
		{name: "1M_rows", writes: insertEntries(10, 100_000)},
		{name: "10M_rows", writes: insertEntries(100, 100_000)},
		{name: "5M_rows_in_one_transaction", writes: insertEntries(1, 5_000_000)},
	} {
		b.Run(workload.name, func(b *testing.B) {
			r := newRig(b)
			p := r.pairFor(pgtest.NewDatabase(b, r.source))
			runSQL(b, p.source, entrySchema)
			p.replicate().stop()
			runSQL(b, p.source, workload.writes)
			run := p.run()
			p.cli("wait").requireExit(0)
			require.Equal(b, contents(p.source), contents(p.target))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(peakMemory(b, run)>>20), "peak-MB")
		})
	}
}
