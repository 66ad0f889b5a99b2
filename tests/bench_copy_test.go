//go:build bench

package tests

import (
	"context"
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func BenchmarkCopyLargeTable(b *testing.B) {
	benchmarkCopy(b, []string{"--split-tables-larger-than", "50MB"},
		`CREATE TABLE event (id bigint NOT NULL, account int NOT NULL, reference text NOT NULL, happened timestamptz NOT NULL, note text)`,
		`INSERT INTO event SELECT g, hashint4(g) % 100000, md5(g::text), timestamptz '2026-01-01' + g * interval '1 s', repeat('x', 40)
			FROM generate_series(1, 3000000) g`,
		`ALTER TABLE event ADD PRIMARY KEY (id); CREATE INDEX ON event (account); CREATE INDEX ON event (reference)`)
}

func BenchmarkCopyThousandTables(b *testing.B) {
	benchmarkCopy(b, nil, inBatches(1000,
		`EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY, name text); INSERT INTO t%1$s SELECT n, md5(n::text) FROM generate_series(1, 100) n', g)`))
}

// benchmarkCopy times each engine from an empty database until the target has the schema, the
// rows and the indexes. For the built-in that includes pg_dump and pg_restore of the schema.
func benchmarkCopy(b *testing.B, pgcopydbFlags []string, load ...string) {
	r := newRig(b)
	source := pgtest.NewDatabase(b, r.source)
	runSQL(b, source, append(load, "VACUUM (FREEZE, ANALYZE)")...)
	want := contents(source)
	engines := []struct {
		name string
		copy func(p *pair) (c cost)
	}{
		{"pgratchet", func(p *pair) (c cost) {
			var run *process
			c = r.measure(func() *process {
				run = p.replicate()
				return run
			})
			run.stop()
			p.cli("drop", "--yes").requireExit(0)
			return c
		}},
		{"built-in", func(p *pair) (c cost) {
			var subscription builtIn
			c = r.measure(func() *process {
				archive := b.TempDir() + "/schema"
				runClient(b, source, "pg_dump", "--schema-only", "--format=custom", "--file", archive)
				spawn(b, r.target.Command(context.Background(), "pg_restore", "--single-transaction", "--dbname", p.target.Name, archive)).requireExit(0)
				runSQL(b, source, "CREATE PUBLICATION built_in FOR ALL TABLES")
				subscription = subscribe(b, source.URL, p.target, "")
				subscription.awaitCopied()
				return nil
			})
			subscription.drop()
			runSQL(b, source, "DROP PUBLICATION built_in")
			return c
		}},
		{"pgcopydb", func(p *pair) cost {
			return r.measure(func() *process {
				command := exec.Command("pgcopydb", append([]string{
					"clone", "--source", source.URL, "--target", p.target.URL, "--dir", b.TempDir(), "--table-jobs", "4", "--index-jobs", "4",
				}, pgcopydbFlags...)...)
				command.Env = pgratchet(b).Env
				return spawn(b, command).requireExit(0)
			})
		}},
	}
	if _, err := exec.LookPath("pgcopydb"); err != nil || pgcopydbFlags == nil {
		if engines = engines[:2]; pgcopydbFlags != nil {
			fmt.Println("  pgcopydb is not installed, so it is not measured")
		}
	}
	costs := make([][]cost, len(engines))
	for range rounds {
		for i, engine := range engines {
			p := r.pairFor(source)
			costs[i] = append(costs[i], engine.copy(p))
			require.Equal(b, want, contents(p.target), engine.name)
		}
	}
	fmt.Println(b.Name())
	ours := summarize(engines[0].name, costs[0])
	for i, peer := range engines[1:] {
		b.ReportMetric(summarize(peer.name, costs[i+1]).wall.Seconds()/ours.wall.Seconds(), "×"+peer.name)
	}
	b.ReportMetric(0, "ns/op")
}
