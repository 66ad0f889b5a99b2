package tests

import (
	"hash/fnv"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// releasedBinary is the release that stores format 1, which `make test-upgrade` builds from git.
// Without it, the present build does its work and the test rewrites the state.
var releasedBinary = os.Getenv("PGRATCHET_TEST_RELEASED")

// released starts a command of the release, or of the present build if there is none.
func (p *pair) released(arguments ...string) *process {
	p.t.Helper()
	command := pgratchet(p.t, append(arguments, "--source", p.config.Source, "--target", p.config.Target, "--name", p.config.Name)...)
	if releasedBinary != "" {
		command.Path = releasedBinary
	}
	return spawn(p.t, command)
}

// replicateReleased starts a run of the release, and waits until it has caught up.
func (p *pair) replicateReleased(flags ...string) *process {
	p.t.Helper()
	run := p.released(append([]string{"run"}, flags...)...)
	p.waitFor(run)
	return run
}

// toFormatOneSQL moves the rows in the schema "newer" into the tables of format 1.
const toFormatOneSQL = `
	CREATE TABLE pgratchet.version (version bigint PRIMARY KEY);
	INSERT INTO pgratchet.version VALUES (1);
	ALTER TABLE newer.subscription RENAME TO definition;
	CREATE VIEW newer.subscription AS SELECT * FROM newer.definition JOIN newer.health USING (name) JOIN newer.heartbeat USING (name)
		JOIN newer.failure USING (name) JOIN newer.sequence_report USING (name) JOIN newer.schema_report USING (name);
	DO $$ DECLARE statement text; BEGIN
		FOR statement IN SELECT format('INSERT INTO pgratchet.%1$I (%2$s) OVERRIDING SYSTEM VALUE SELECT %2$s FROM newer.%1$I',
				table_name, string_agg(quote_ident(column_name), ', '))
			FROM information_schema.columns WHERE table_schema = 'pgratchet' AND table_name <> 'version' GROUP BY table_name
		LOOP EXECUTE statement; END LOOP;
	END $$;
	SELECT setval(format('pgratchet.%I', sequencename), last_value) FROM pg_sequences
		WHERE schemaname = 'newer' AND to_regclass(format('pgratchet.%I', sequencename)) IS NOT NULL;
	UPDATE pgratchet.shape SET definition = definition - 'steps_outdated';
	DROP SCHEMA newer CASCADE`

// formatOneLayoutsSQL gives each table's OID, and what format 1 stored as its layout.
const formatOneLayoutsSQL = `SELECT json_object_agg(oid, format('%s/%s %s', relfilenode, relnatts,
		(SELECT string_agg('"' || attname || '"', ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0)))
	FROM pg_class c WHERE relkind = 'r' AND oid >= 16384`

// leaveFormatOne ends with the target's state as the release would have left it. No run may be alive.
func (p *pair) leaveFormatOne() {
	p.t.Helper()
	p.target.Await(`SELECT NOT EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
		WHERE datname = current_database() AND locktype = 'advisory')`)
	if releasedBinary == "" {
		migration, err := os.ReadFile("../origin/migrations/0001_state.up.sql")
		require.NoError(p.t, err)
		// After a cutover, the database may be read-only by default.
		p.target.Exec("BEGIN READ WRITE; ALTER SCHEMA pgratchet RENAME TO newer; CREATE SCHEMA pgratchet;" + string(migration) + toFormatOneSQL +
			"; UPDATE pgratchet.object SET layout = " + pg.Literal(p.source.Text(formatOneLayoutsSQL)) + "::json ->> source_oid::text WHERE layout <> ''; COMMIT")
	}
	require.EqualValues(p.t, 1, storedFormat(p.target))
}

// idleReleasedRun is a run of the release on format 1, for as long as nothing is written to the source.
// The stand-in takes the release's run lock, grants holds, and reports that it has all that the source has.
func (p *pair) idleReleasedRun() (stop func()) {
	p.t.Helper()
	if releasedBinary != "" {
		return p.released("run").stop
	}
	const runLockClass = 0x70677200
	source := p.source.Connect()
	stop = keepDoing(p.t, p.target.URL, 20*time.Millisecond, func(target *pgx.Conn) error {
		var flushed string
		if err := source.QueryRow(p.t.Context(), "SELECT pg_current_wal_flush_lsn()::text").Scan(&flushed); err != nil {
			return err
		}
		_, err := target.Exec(p.t.Context(), `WITH
			moved AS (UPDATE pgratchet.position SET lsn = greatest(lsn, coalesce(until, $2::text::pg_lsn))
				FROM (SELECT max(until) AS until, bool_or(until IS NULL) AS still FROM pgratchet.hold) h WHERE subscription = $1 AND still IS NOT TRUE),
			granted AS (UPDATE pgratchet.hold SET granted = true WHERE subscription = $1)
			UPDATE pgratchet.subscription SET (source_lsn, sequences_lsn, schema_lsn) = ($2::pg_lsn, $2::pg_lsn, $2::pg_lsn), heartbeat_at = now()
			WHERE name = $1 AND pg_try_advisory_lock($3, $4)`, p.config.Name, flushed, runLockClass, releasedLockKey(p.config.Name))
		return err
	})
	return stop
}

func releasedLockKey(name string) int32 {
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return int32(hash.Sum32() >> 1)
}

func storedFormat(database *pgtest.Database) int64 {
	return database.Int("SELECT max(version) FROM pgratchet.version")
}

// storedState is every row in the pgratchet schema.
func storedState(database *pgtest.Database) []string {
	return database.Texts(`SELECT tablename, query_to_xml(format('SELECT * FROM pgratchet.%I t ORDER BY t::text', tablename), true, false, '')
		FROM pg_tables WHERE schemaname = 'pgratchet' ORDER BY 1`)
}
