//go:build bench

package tests

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// createTables makes tables t1, t2, ... with a sequence each, and more sequences up to a thousand.
func createTables(b *testing.B, database *pgtest.Database, count int) {
	runSQL(b, database, inBatches(count, "EXECUTE format('CREATE TABLE t%s (id bigserial PRIMARY KEY, n bigint)', g)"))
	if count < 1000 {
		runSQL(b, database, inBatches(1000-count, "EXECUTE format('CREATE SEQUENCE s%s; SELECT nextval(''s%1$s'')', g)"))
	}
}

// startTimedWriters has eight clients insert into the tables, 500 times a second in all. Its function stops them, and returns the longest that one insert took.
func startTimedWriters(b *testing.B, url string, tables int) (stop func() (time.Duration, error)) {
	const clients, rate = 8, 500
	var (
		group   sync.WaitGroup
		slowest [clients]time.Duration
		errs    [clients]error
	)
	running, cancel := context.WithCancel(context.Background())
	for i := range clients {
		conn, err := pgx.Connect(running, url)
		require.NoError(b, err)
		group.Go(func() {
			defer pg.Close(conn)
			ticker := time.NewTicker(time.Second * clients / rate)
			defer ticker.Stop()
			for ; running.Err() == nil && errs[i] == nil; <-ticker.C {
				started := time.Now()
				errs[i] = pg.Script(context.Background(), conn, fmt.Sprintf("INSERT INTO t%d (n) VALUES (1)", 1+rand.IntN(tables)))
				slowest[i] = max(slowest[i], time.Since(started))
			}
		})
	}
	b.Cleanup(cancel)
	return func() (time.Duration, error) {
		cancel()
		group.Wait()
		return slices.Max(slowest[:]), errors.Join(errs[:]...)
	}
}

// BenchmarkCutover switches clients behind PgBouncer, preparing the way back too. It times them from before the command until after it.
func BenchmarkCutover(b *testing.B) {
	for _, tables := range []int{100, 1000} {
		b.Run(fmt.Sprint(tables, "-tables"), func(b *testing.B) {
			r := newRig(b)
			var waits []time.Duration
			for range rounds {
				p := r.pairFor(pgtest.NewDatabase(b, r.source))
				createTables(b, p.source, tables)
				run, pool := p.replicate(), newPool(p)
				stop := startTimedWriters(b, pool.URL(poolName), tables)
				p.source.Await("SELECT count(*) > 0 FROM t1")
				report := decode[subscriber.CutoverReport](p.cli(append([]string{"cutover"}, pool.flags("--reverse", "--json")...)...), 0)
				p.target.Await("SELECT count(*) > $1 FROM t1", p.source.Int("SELECT count(*) FROM t1"))
				slowest, err := stop()
				require.NoError(b, err)
				run.requireExit(0)
				fmt.Printf("  paused for %.3f s; the slowest client waited %.3f s\n", report.PausedSeconds, slowest.Seconds())
				waits = append(waits, slowest)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(waits, itself).Seconds(), "s-slowest-client")
		})
	}
}

func itself(d time.Duration) time.Duration { return d }

// BenchmarkCutoverWithCargo has 250 MB of large objects and as much of unlogged rows, which stay unchanged.
func BenchmarkCutoverWithCargo(b *testing.B) {
	r := newRig(b)
	var pauses []time.Duration
	for range rounds {
		p := r.pairFor(pgtest.NewDatabase(b, r.source))
		createTables(b, p.source, 100)
		runSQL(b, p.source, `CREATE UNLOGGED TABLE cache AS SELECT g AS id, repeat(md5(g::text), 7) AS value FROM generate_series(1, 1000000) AS g;
			ALTER TABLE cache ADD PRIMARY KEY (id)`,
			`SELECT count(lo_from_bytea(0, content)) FROM generate_series(1, 1000),
				(SELECT string_agg(sha256(int4send(g)), '') FROM generate_series(1, 8192) AS g) AS random(content)`)
		run := p.replicate()
		stop := startTimedWriters(b, p.source.URL, 100)
		report := decode[subscriber.CutoverReport](p.cli("cutover", "--json"), 0)
		_, _ = stop() // The fence has ended them.
		run.requireExit(0)
		require.Equal(b, contents(p.source), contents(p.target))
		require.EqualValues(b, 1000, p.target.Int("SELECT count(*) FROM pg_largeobject_metadata"))
		pauses = append(pauses, time.Duration(report.PausedSeconds*float64(time.Second)))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(pauses, itself).Seconds(), "s-paused")
}
