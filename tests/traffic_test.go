package tests

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// runClient runs one of the server's client programs to its end.
func runClient(t testing.TB, database *pgtest.Database, program string, arguments ...string) {
	t.Helper()
	spawn(t, database.Server.Command(context.Background(), program, append(arguments, database.Name)...)).requireExit(0)
}

// startTraffic writes with pgbench until the returned function is called, and no longer.
func startTraffic(t testing.TB, database *pgtest.Database, arguments ...string) (stop func()) {
	t.Helper()
	const sessions = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgbench'"
	arguments = append(arguments, "--no-vacuum", "--time=3600", database.Name)
	pgbench := spawn(t, database.Server.Command(context.Background(), "pgbench", arguments...))
	database.Await("SELECT count(*) > 0 " + sessions)
	return func() {
		t.Helper()
		require.True(t, pgbench.alive(), "pgbench ended early: %s", &pgbench.stderr)
		pgbench.kill()
		database.Await("SELECT count(*) = 0 " + sessions)
	}
}

// startWriting repeats a pgbench script on the source, so often a second, until the returned function is called.
func (p *pair) startWriting(rate int, script string) (stop func()) {
	p.t.Helper()
	return startTraffic(p.t, p.source, fmt.Sprint("--rate=", rate), "--file", tempFile(p.t, script))
}

// keepDoing repeats a step until the returned function is called, connecting again after any error.
func keepDoing(t testing.TB, url string, interval time.Duration, step func(*pgx.Conn) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	worker.Go(func() {
		for await.Pause(ctx, interval) == nil {
			if conn, err := pgx.Connect(ctx, url); err == nil {
				for step(conn) == nil && await.Pause(ctx, interval) == nil {
					continue
				}
				pg.Close(conn)
			}
		}
	})
	stop = func() {
		cancel()
		worker.Wait()
	}
	t.Cleanup(stop)
	return stop
}
