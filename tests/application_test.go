package tests

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

const (
	ledgerSchema = `CREATE TABLE ledger (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
		CREATE TABLE receipt (id serial PRIMARY KEY, entry bigint NOT NULL REFERENCES ledger);
		CREATE UNLOGGED TABLE recent (entry bigint PRIMARY KEY)`
	ledgerEntry = `WITH entry AS (INSERT INTO ledger DEFAULT VALUES RETURNING id), kept AS (INSERT INTO recent TABLE entry)
		INSERT INTO receipt (entry) TABLE entry RETURNING entry`
)

// application is several writers, each of which turns to the other database at its first error.
// Half of them keep their connection, and half open one for each write.
type application struct {
	t       testing.TB
	urls    [2]string
	writers []*ledgerWriter
	stop    func()
}

type ledgerWriter struct {
	reconnects bool
	// acknowledged holds the ids that were committed, and switches counts the errors.
	acknowledged     []int64
	writes, switches atomic.Int64
}

func startApplication(p *pair) *application {
	a := &application{t: p.t, urls: [2]string{p.source.URL, p.target.URL}}
	var (
		stopped atomic.Bool
		group   sync.WaitGroup
	)
	for i := range 4 {
		writer := &ledgerWriter{reconnects: i%2 == 0}
		a.writers = append(a.writers, writer)
		group.Go(func() { writer.write(a.urls, &stopped) })
	}
	a.stop = func() {
		stopped.Store(true)
		group.Wait()
	}
	p.t.Cleanup(a.stop)
	return a
}

func (w *ledgerWriter) write(urls [2]string, stopped *atomic.Bool) {
	ctx := context.Background()
	for !stopped.Load() {
		conn, err := pgx.Connect(ctx, urls[w.switches.Load()%2])
		for again := true; again && err == nil; again = !w.reconnects && !stopped.Load() {
			var id int64
			// The pause only spares the processor.
			if _, err = conn.Exec(ctx, "SELECT pg_sleep(0.005)"); err != nil {
				break
			}
			if err = conn.QueryRow(ctx, ledgerEntry).Scan(&id); err == nil {
				w.acknowledged = append(w.acknowledged, id)
				w.writes.Add(1)
			}
		}
		if conn != nil {
			conn.Close(ctx)
		}
		if err != nil {
			w.switches.Add(1)
		}
	}
}

// requireSwitches waits until each writer has written some more, and requires it to have met just that many errors.
func (a *application) requireSwitches(count int64) {
	a.t.Helper()
	for _, writer := range a.writers {
		goal := writer.writes.Load() + 3
		pgtest.Eventually(a.t, "a writer to go on", func() bool { return writer.writes.Load() >= goal })
		require.Equal(a.t, count, writer.switches.Load())
	}
}

// requireAllIn stops the writers, and requires the database to hold every commit that they saw, each under an id of its own.
func (a *application) requireAllIn(database *pgtest.Database) {
	a.t.Helper()
	a.stop()
	var ids []int64
	for _, writer := range a.writers {
		ids = append(ids, writer.acknowledged...)
	}
	slices.Sort(ids)
	require.Len(a.t, slices.Compact(slices.Clone(ids)), len(ids), "an id was issued twice")
	for _, held := range []string{"SELECT id FROM ledger", "SELECT entry FROM receipt", "TABLE recent"} {
		require.Empty(a.t, database.Texts("SELECT unnest($1::bigint[]) EXCEPT "+held, ids), "commits were lost: %s", held)
	}
}
