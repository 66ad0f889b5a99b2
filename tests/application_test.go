package tests

import (
	"context"
	"crypto/rand"
	"database/sql"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

const (
	ledgerSchema = `CREATE TABLE ledger (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, token text);
		CREATE TABLE receipt (id serial PRIMARY KEY, entry bigint NOT NULL REFERENCES ledger);
		CREATE UNLOGGED TABLE recent (entry bigint PRIMARY KEY)`
	ledgerEntry = `WITH entry AS (INSERT INTO ledger (token) VALUES ($1) RETURNING id), kept AS (INSERT INTO recent TABLE entry)
		INSERT INTO receipt (entry) TABLE entry RETURNING entry`
)

// drivers are database/sql's names for pgx and lib/pq, each with the option that has it name no prepared statement.
// lib/pq begins every transaction with BEGIN READ WRITE.
var drivers = map[string]string{"pgx": "default_query_exec_mode=exec", "postgres": "binary_parameters=yes"}

// application is several writers on each driver.
type application struct {
	t       testing.TB
	writers []*ledgerWriter
	stop    func()
}

// ledgerWriter turns to its next URL at each error. It keeps its connection, or opens one for each write.
type ledgerWriter struct {
	driver     string
	urls       []string
	reconnects bool
	// acknowledged holds the ids that were committed.
	acknowledged     []int64
	writes, switches atomic.Int64
	lastError        atomic.Pointer[error]
}

// startApplication has writers behind the pool, and others that know both databases.
func startApplication(p *pair, pool *pool) *application {
	writers := pooledWriters(pool)
	for driver := range drivers {
		urls := []string{p.source.URL + "?sslmode=disable", p.target.URL + "?sslmode=disable"}
		writers = append(writers, &ledgerWriter{driver: driver, urls: urls}, &ledgerWriter{driver: driver, urls: urls, reconnects: true})
	}
	return startWriters(p.t, writers)
}

func startPooledApplication(t testing.TB, pool *pool) *application {
	return startWriters(t, pooledWriters(pool))
}

func pooledWriters(pool *pool) (writers []*ledgerWriter) {
	for driver, option := range drivers {
		writers = append(writers, &ledgerWriter{driver: driver, urls: []string{pool.URL(poolName) + "&" + option}})
	}
	return writers
}

func startWriters(t testing.TB, writers []*ledgerWriter) *application {
	var (
		stopped atomic.Bool
		group   sync.WaitGroup
	)
	// Only a test that has failed leaves a writer waiting.
	ctx, abandon := context.WithCancel(context.Background())
	for _, writer := range writers {
		group.Go(func() {
			for !stopped.Load() {
				if err := writer.session(ctx, &stopped); err != nil {
					writer.lastError.Store(&err)
					writer.switches.Add(1)
				}
			}
		})
	}
	a := &application{t: t, writers: writers, stop: func() {
		stopped.Store(true)
		group.Wait()
	}}
	t.Cleanup(a.stop)
	t.Cleanup(abandon)
	return a
}

// session pins its connection, since database/sql would otherwise hide the loss of one.
func (w *ledgerWriter) session(ctx context.Context, stopped *atomic.Bool) error {
	db, err := sql.Open(w.driver, w.urls[int(w.switches.Load())%len(w.urls)])
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for {
		if err := w.write(ctx, conn); err != nil || w.reconnects || stopped.Load() {
			return err
		}
	}
}

func (w *ledgerWriter) write(ctx context.Context, conn *sql.Conn) error {
	// The pause only spares the processor.
	if _, err := conn.ExecContext(ctx, "SELECT pg_sleep(0.02)"); err != nil {
		return err
	}
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var id int64
	if err := tx.QueryRowContext(ctx, ledgerEntry, rand.Text()).Scan(&id); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	w.acknowledged = append(w.acknowledged, id)
	w.writes.Add(1)
	return nil
}

// requireSwitches waits until each writer has written some more. It requires those behind
// PgBouncer to have met no error, and the others just so many.
func (a *application) requireSwitches(count int64) {
	a.t.Helper()
	for _, writer := range a.writers {
		goal := writer.writes.Load() + 3
		pgtest.Eventually(a.t, "a writer to go on", func() bool { return writer.writes.Load() >= goal })
		expected := count * int64(len(writer.urls)-1)
		if met := writer.switches.Load(); met != expected {
			require.FailNowf(a.t, "a writer met another number of errors", "%s at %s: %d, not %d; the last: %v", writer.driver, writer.urls, met, expected, writer.lastErrorIfAny())
		}
	}
}

func (w *ledgerWriter) lastErrorIfAny() error {
	if last := w.lastError.Load(); last != nil {
		return *last
	}
	return nil
}

// requireAllIn stops the writers, and requires the database to hold every commit that they saw, once, and each under an id of its own.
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
	require.Zero(a.t, database.Int("SELECT count(*) - count(DISTINCT token) FROM ledger"), "commits are there twice")
}
