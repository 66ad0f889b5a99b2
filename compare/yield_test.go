package compare_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// patient begins a statement of the application, which fails if it is blocked for good.
const patient = "SET lock_timeout = '20s';"

func hold(t *testing.T, db *pgtest.Database, sql string) (commit func()) {
	t.Helper()
	conn := db.Connect()
	require.NoError(t, pg.Script(t.Context(), conn, "BEGIN;"+sql))
	return func() { require.NoError(t, pg.Script(t.Context(), conn, "COMMIT")) }
}

// start compares in the background. The returned function waits for the report.
func (p pair) start(options compare.Options) func() *compare.Report {
	var (
		running sync.WaitGroup
		report  *compare.Report
		err     error
	)
	running.Go(func() { report, err = compare.Databases(p.t.Context(), p.source.URL, p.target.URL, options) })
	return func() *compare.Report {
		p.t.Helper()
		running.Wait()
		require.NoError(p.t, err)
		return report
	}
}

func TestHoldsNoLockWhileItWaitsForAnother(t *testing.T) {
	for name, c := range map[string]struct{ schema, lock, waitsFor, application string }{
		"sequences": {"CREATE SEQUENCE a; CREATE SEQUENCE z", "DROP SEQUENCE z", "z", "DROP SEQUENCE a"},
		"views": {
			"CREATE TABLE a (); CREATE TABLE z (); CREATE VIEW va AS TABLE a; CREATE VIEW vz AS TABLE z",
			"LOCK z", "z", "LOCK a; DROP VIEW va",
		},
		"indexes": {"CREATE TABLE a (v int); CREATE TABLE z (v int); CREATE INDEX ON a (v); CREATE INDEX ON z (v)", "LOCK z", "z", "LOCK a"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, c.schema)
			commit := hold(t, p.source, c.lock)
			finish := p.start(compare.Options{NoRows: true})
			// Where a pg_dump is installed, the comparison does not queue for the lock, but keeps trying.
			p.source.Await(`SELECT xact_rollback > 10 OR EXISTS (SELECT FROM pg_locks WHERE relation = $1::regclass AND NOT granted)
				FROM pg_stat_database WHERE datname = current_database()`, c.waitsFor)
			p.source.Exec(patient + c.application)
			commit()
			report := finish()
			require.True(t, report.Equal, report.String())
		})
	}
}

func TestALongReadGivesWayAndGoesOn(t *testing.T) {
	p := newPair(t, "CREATE TABLE t AS SELECT n AS id, repeat('x', 1500) AS v FROM generate_series(1, 200) AS n")
	// Planning a query evaluates the index's predicate, so the read stalls with its lock held while shut is 1.
	p.source.Exec(`CREATE SEQUENCE shut MINVALUE 0 START 0;
		CREATE FUNCTION stall() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
			WHILE (SELECT last_value FROM public.shut) = 1 LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN 0; END $$;
		CREATE INDEX ON t (id) WHERE id > stall(); SELECT setval('shut', 1)`)
	p.target.Exec("DELETE FROM t WHERE id IN (7, 200)")
	finish := p.start(compare.Options{Include: []string{"public.t"}, NoSchema: true})
	for range 2 {
		p.source.Await("SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")
		p.source.Exec(patient + "LOCK t")
	}
	p.source.Exec("SELECT setval('shut', 0)")
	table := finish().Tables[0]
	require.Equal(t, []int64{200, 2, 0}, []int64{table.Rows, table.Missing, table.Extra})
}

func TestGivesUpItsSnapshotForAConcurrentIndex(t *testing.T) {
	p := newPair(t, "CREATE TABLE done AS SELECT 1 AS v; CREATE TABLE stuck AS SELECT 1 AS v")
	commit := hold(t, p.target, "LOCK stuck")
	compared := make(chan string, 10)
	finish := p.start(compare.Options{NoSchema: true, Compared: func(table compare.Table) { compared <- table.Name.Name }})
	require.Equal(t, "done", <-compared)
	application := p.source.Connect()
	require.NoError(t, pg.Script(t.Context(), application, patient))
	require.NoError(t, pg.Script(t.Context(), application, "CREATE INDEX CONCURRENTLY ON done (v)"))
	commit()
	report := finish()
	require.True(t, report.Equal, report.String())
	require.Len(t, report.Tables, 2)
	require.Len(t, compared, 1, "the finished table was compared again")
}

func TestNoWait(t *testing.T) {
	p := newPair(t, "CREATE TABLE t (); CREATE TABLE other ()")
	defer hold(t, p.source, "LOCK t")()
	options := compare.Options{Only: []compare.Name{{Schema: "public", Name: "t"}}, NoSchema: true, NoWait: true}
	_, err := compare.Databases(t.Context(), p.source.URL, p.target.URL, options)
	require.True(t, pg.Yielded(err), err)
	options.Only[0].Name = "other"
	p.requireEqual(options)
}

func TestObjectsThatComeAndGo(t *testing.T) {
	p := newPair(t, "CREATE TABLE kept AS SELECT 1 AS v")
	ctx, stop := context.WithCancel(t.Context())
	var churning sync.WaitGroup
	defer churning.Wait()
	defer stop()
	conn := p.source.Connect()
	churning.Go(func() {
		for ctx.Err() == nil {
			_ = pg.Script(ctx, conn, `CREATE TABLE t (id serial PRIMARY KEY, v int CHECK (v > 0)); CREATE INDEX ON t ((v + 1));
				CREATE VIEW v AS TABLE t; CREATE FUNCTION f() RETURNS int RETURN (SELECT max(id) FROM t)`)
			_ = pg.Script(ctx, conn, "DROP TABLE t CASCADE")
		}
	})
	for range 10 {
		report := p.compare(compare.Options{})
		require.Equal(t, "kept", report.Tables[0].Name.Name)
		require.True(t, report.Tables[0].Equal())
	}
}

func TestMoreRelationsThanTheLockTableHolds(t *testing.T) {
	server := pgtest.Private(t, pgtest.Source(t), pgserver.Options{Settings: map[string]string{
		"max_locks_per_transaction": "10", "max_connections": "20", "max_wal_senders": "0", "max_worker_processes": "0", "max_prepared_transactions": "0",
	}})
	db := pgtest.NewDatabase(t, server)
	db.Exec(`DO $$ BEGIN FOR i IN 1..700 LOOP
		EXECUTE format('CREATE TABLE t%1$s (id serial); CREATE VIEW v%1$s AS SELECT id, t%1$s_id_seq.last_value FROM t%1$s, t%1$s_id_seq', i); COMMIT;
		END LOOP; END $$`)
	pair{t, db, db}.requireEqual(compare.Options{})
}
