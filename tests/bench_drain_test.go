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

// backlog is a schema, the rows that are there first, and the writes that pile up.
type backlog struct {
	name                 string
	schema, seed, writes string
	// latency is the delay of each reply from either server, in milliseconds.
	latency int
}

const (
	entrySchema   = `CREATE TABLE entry (id bigint PRIMARY KEY, account int NOT NULL, amount numeric(12, 2) NOT NULL, note text, at timestamptz NOT NULL)`
	pgbenchSchema = `CREATE TABLE accounts (aid int PRIMARY KEY, bid int, abalance int, filler char(84));
		CREATE TABLE tellers (tid int PRIMARY KEY, bid int, tbalance int, filler char(84));
		CREATE TABLE branches (bid int PRIMARY KEY, bbalance int, filler char(88));
		CREATE TABLE history (tid int, bid int, aid int, delta int, mtime timestamp, filler char(22));
		ALTER TABLE history REPLICA IDENTITY FULL`
	pgbenchSeed = `INSERT INTO accounts SELECT g, g % 10, 0, '' FROM generate_series(1, 1000000) g;
		INSERT INTO tellers SELECT g, g % 10, 0 FROM generate_series(1, 100) g; INSERT INTO branches SELECT g, 0 FROM generate_series(1, 10) g`
	// pgbenchTransaction is pgbench's, run inside the server so that a backlog is quick to make.
	pgbenchTransaction = `UPDATE accounts SET abalance = abalance + g WHERE aid = 1 + abs(hashint4(g)) % 1000000;
		UPDATE tellers SET tbalance = tbalance + 1 WHERE tid = 1 + g % 100; UPDATE branches SET bbalance = bbalance + 1 WHERE bid = 1 + g % 10;
		INSERT INTO history VALUES (1 + g % 100, 1 + g % 10, 1 + abs(hashint4(g)) % 1000000, g, now())`
)

func insertEntries(transactions, rows int) string {
	return inBatches(transactions, fmt.Sprintf(
		"INSERT INTO entry SELECT n, n %% 1000, n / 100.0, 'entry ' || n, now() FROM generate_series((g - 1) * %d + 1, g * %[1]d) n", rows))
}

var backlogs = []backlog{
	{name: "pgbench", schema: pgbenchSchema, seed: pgbenchSeed, writes: inBatches(100_000, pgbenchTransaction)},
	{name: "one-row_inserts", schema: entrySchema, writes: inBatches(400_000, "INSERT INTO entry VALUES (g, g % 1000, g / 100.0, 'entry ' || g, now())")},
	{
		name: "random_updates", schema: pgbenchSchema, seed: pgbenchSeed,
		writes: inBatches(300_000, "UPDATE accounts SET abalance = abalance + 1 WHERE aid = 1 + abs(hashint4(g)) % 1000000"),
	},
	{name: "bulk_inserts", schema: entrySchema, writes: insertEntries(10, 100_000)},
	{
		name: "wide_rows", schema: "CREATE TABLE document (id int PRIMARY KEY, revision int NOT NULL, title text, body text)",
		writes: inBatches(20_000, `INSERT INTO document SELECT g, 1, 'title ' || g, string_agg(md5(g || '/' || n), ' ') FROM generate_series(1, 200) n;
			UPDATE document SET revision = revision + 1 WHERE id = 1 + abs(hashint4(g)) % g`),
	},
	{name: "pgbench_5ms_away", schema: pgbenchSchema, seed: pgbenchSeed, writes: inBatches(100_000, pgbenchTransaction), latency: 5},
}

func BenchmarkDrain(b *testing.B) {
	speedups, shares, count := 1.0, 1.0, 0.0
	for _, workload := range backlogs {
		b.Run(workload.name, func(b *testing.B) {
			speedup, share := benchmarkDrain(b, workload)
			speedups, shares, count = speedups*speedup, shares*share, count+1
		})
	}
	fmt.Printf("Drain, geometric mean of %.0f workloads: %.2f× the built-in, with %.2f of its target CPU\n",
		count, math.Pow(speedups, 1/count), math.Pow(shares, 1/count))
}

// benchmarkDrain has every run of either engine drain the very same backlog, each from its own slot
// into its own database. The time runs from starting the engine until it is live again: the
// backlog is visible, and so is a row that was written only then.
func benchmarkDrain(b *testing.B, workload backlog) (speedup, targetShare float64) {
	r := newRig(b)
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
			runSQL(b, database, schema, workload.seed, "VACUUM (FREEZE, ANALYZE)")
		}
		p.replicate("--copy", "none").stop()
		p.config.Source, p.config.Target = sourceURL, away(p.target)
		pairs, subscriptions = append(pairs, p), append(subscriptions, subscribe(b, sourceURL, target, ", copy_data = false, enabled = false"))
	}
	runSQL(b, source, "SELECT pg_create_logical_replication_slot('limit_of_decoding', 'pgoutput')", workload.writes)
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
