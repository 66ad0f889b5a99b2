//go:build bench

package tests

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// load is a database to copy.
type load struct {
	statements []string
	// pgcopydbFlags is nil where pgcopydb is not measured.
	pgcopydbFlags []string
}

var (
	oneLargeTable = load{pgcopydbFlags: []string{"--split-tables-larger-than", "50MB"}, statements: []string{
		`CREATE TABLE event (id bigint NOT NULL, account int NOT NULL, reference text NOT NULL, happened timestamptz NOT NULL, note text)`,
		`INSERT INTO event SELECT g, hashint4(g) % 100000, md5(g::text), timestamptz '2026-01-01' + g * interval '1 s', repeat('x', 40)
			FROM generate_series(1, 3000000) g`,
		`ALTER TABLE event ADD PRIMARY KEY (id); CREATE INDEX ON event (account); CREATE INDEX ON event (reference)`,
	}}
	// relatedTables is shaped like an application's database.
	relatedTables = load{pgcopydbFlags: []string{}, statements: []string{
		`CREATE TABLE customer AS SELECT g AS id, 'customer' || g || '@shop.example' AS email, md5(g::text) AS name,
			timestamptz '2026-01-01' + g * interval '1 min' AS joined FROM generate_series(1, 100000) g`,
		`CREATE TABLE product AS SELECT g AS id, 'product ' || g AS title, (g % 9000 / 100.0)::numeric(8, 2) AS price,
			jsonb_build_object('size', g % 7, 'colour', md5(g::text)) AS traits FROM generate_series(1, 50000) g`,
		`CREATE TABLE purchase AS SELECT g AS id, 1 + abs(hashint4(g)) % 100000 AS customer, timestamptz '2026-01-01' + g * interval '7 s' AS placed,
			g % 9 > 0 AS shipped FROM generate_series(1, 400000) g`,
		`CREATE TABLE line AS SELECT 1 + g / 3 AS purchase, g % 3 AS place, 1 + abs(hashint4(g)) % 50000 AS product, 1 + g % 4 AS quantity,
			(g % 9000 / 100.0)::numeric(8, 2) AS price FROM generate_series(0, 1199999) g`,
		`CREATE TABLE payment AS SELECT md5(g::text)::uuid AS id, g AS purchase, (g % 90000 / 100.0)::numeric(10, 2) AS amount,
			timestamptz '2026-01-01' + g * interval '7 s' AS paid FROM generate_series(1, 400000) g`,
		`CREATE TABLE visit AS SELECT g::bigint AS id, 1 + abs(hashint4(g)) % 100000 AS customer, timestamptz '2026-01-01' + g * interval '3 s' AS at,
			'/product/' || g % 50000 AS page FROM generate_series(1, 800000) g`,
		`ALTER TABLE customer ADD PRIMARY KEY (id), ADD UNIQUE (email); ALTER TABLE product ADD PRIMARY KEY (id);
			ALTER TABLE purchase ADD PRIMARY KEY (id), ADD FOREIGN KEY (customer) REFERENCES customer; CREATE INDEX ON purchase (customer);
			ALTER TABLE line ADD PRIMARY KEY (purchase, place), ADD FOREIGN KEY (purchase) REFERENCES purchase, ADD FOREIGN KEY (product) REFERENCES product;
			ALTER TABLE payment ADD PRIMARY KEY (id), ADD FOREIGN KEY (purchase) REFERENCES purchase; CREATE INDEX ON payment (purchase);
			ALTER TABLE visit ADD PRIMARY KEY (id)`,
	}}
	thousandTables = load{statements: []string{inBatches(1000,
		`EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY, name text); INSERT INTO t%1$s SELECT n, md5(n::text) FROM generate_series(1, 100) n', g)`)}}
)

func BenchmarkCopyLargeTable(b *testing.B) { benchmarkCopy(b, oneLargeTable, firstCopy, builtInCopy) }
func BenchmarkCopyThousandTables(b *testing.B) {
	benchmarkCopy(b, thousandTables, firstCopy, builtInCopy)
}

func BenchmarkCloneRelatedTables(b *testing.B) {
	benchmarkCopy(b, relatedTables, cloneCopy, pipedDump, parallelDump)
}
func BenchmarkCloneLargeTable(b *testing.B) {
	benchmarkCopy(b, oneLargeTable, cloneCopy, pipedDump, parallelDump)
}
func BenchmarkCloneThousandTables(b *testing.B) {
	benchmarkCopy(b, thousandTables, cloneCopy, pipedDump, parallelDump)
}

// copier takes an empty database to where it has the source's schema, rows and indexes.
type copier struct {
	name string
	copy func(*rig, *pair) cost
}

var firstCopy = copier{"pgratchet", func(r *rig, p *pair) cost {
	var run *process
	c := r.measure(func() *process {
		run = p.replicate()
		return run
	})
	run.stop()
	p.cli("drop", "--yes").requireExit(0)
	return c
}}

// builtInCopy includes pg_dump and pg_restore of the schema.
var builtInCopy = copier{"built-in", func(r *rig, p *pair) cost {
	var subscription builtIn
	c := r.measure(func() *process {
		archive := r.b.TempDir() + "/schema"
		runClient(r.b, p.source, "pg_dump", "--schema-only", "--format=custom", "--file", archive)
		spawn(r.b, r.target.Command(context.Background(), "pg_restore", "--single-transaction", "--dbname", p.target.Name, archive)).requireExit(0)
		runSQL(r.b, p.source, "CREATE PUBLICATION built_in FOR ALL TABLES")
		subscription = subscribe(r.b, p.source.URL, p.target, "")
		subscription.awaitCopied()
		return nil
	})
	subscription.drop()
	runSQL(r.b, p.source, "DROP PUBLICATION built_in")
	return c
}}

var cloneCopy = copier{"clone", func(r *rig, p *pair) cost {
	return r.measure(func() *process { return p.cli("clone").requireExit(0) })
}}

// Both end with the planner's statistics, as a clone and pgcopydb do.
var (
	pipedDump    = scripted("pg_dump|psql", `pg_dump "$1" | psql -qX -v ON_ERROR_STOP=1 "$2" && psql -qX -c ANALYZE "$2"`)
	parallelDump = scripted("pg_restore-j4", `pg_dump -Fd -Z0 -j4 --no-sync -f "$3/dump" "$1" && pg_restore -j4 -d "$2" "$3/dump" && vacuumdb -qZ -j4 -d "$2"`)
)

// scripted gives a shell script the source, the target and a directory.
func scripted(name, script string) copier {
	return copier{name, func(r *rig, p *pair) cost {
		command := exec.Command("sh", "-c", script, "sh", p.source.URL, p.target.URL, r.b.TempDir())
		command.Env = pgratchet(r.b).Env
		return r.measure(func() *process { return spawn(r.b, command).requireExit(0) })
	}}
}

func benchmarkCopy(b *testing.B, data load, engines ...copier) {
	r := newRig(b)
	source := pgtest.NewDatabase(b, r.source)
	runSQL(b, source, append(data.statements, "VACUUM (FREEZE, ANALYZE)")...)
	want := contents(source)
	switch _, err := exec.LookPath("pgcopydb"); {
	case data.pgcopydbFlags == nil:
	case err != nil:
		fmt.Println("  pgcopydb is not installed, so it is not measured")
	default:
		engines = append(engines, scripted("pgcopydb",
			`pgcopydb clone --source "$1" --target "$2" --dir "$3" --table-jobs 4 --index-jobs 4 `+strings.Join(data.pgcopydbFlags, " ")))
	}
	costs := make([][]cost, len(engines))
	for range rounds {
		for i, engine := range engines {
			p := r.pairFor(source)
			costs[i] = append(costs[i], engine.copy(r, p))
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
