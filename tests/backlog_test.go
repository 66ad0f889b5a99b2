package tests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// inBatches repeats a statement for g from 1 to count, committing each time.
func inBatches(count int, statement string) string {
	return fmt.Sprintf("DO $$ BEGIN FOR g IN 1..%d LOOP %s; COMMIT; END LOOP; END $$", count, statement)
}

// withBacklog returns a stopped subscription with a few megabytes of small transactions to apply.
// Those to the table "late" begin halfway.
func withBacklog(t *testing.T, sourceSettings map[string]string) *pair {
	p := newPairOn(t, pgtest.Private(t, pgtest.Target(t), pgserver.Options{Settings: sourceSettings}), pgtest.Target(t))
	p.source.Exec("CREATE TABLE early (id serial PRIMARY KEY, note text); CREATE TABLE late (id serial PRIMARY KEY)")
	p.replicate().stop()
	p.source.Exec(inBatches(5000, "INSERT INTO early (note) VALUES (md5(g::text))"))
	p.source.Exec(inBatches(30000, "INSERT INTO late DEFAULT VALUES"))
	return p
}

// runUntilBlocked starts a run that fetches in bulk, and holds it up halfway until release is called.
func (p *pair) runUntilBlocked() (run *process, release func()) {
	release = hold(p.t, p.target, "LOCK late IN SHARE MODE")
	run = p.run("--bulk-above", "64kB", "--max-memory", "1MB")
	p.target.Await("SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'late'::regclass AND NOT granted)")
	require.Contains(p.t, run.stderr.String(), "fetching the backlog in bulk")
	return run, release
}

func TestBulkFetchingHoldsNothingBackWhileItWaitsAndThenStreams(t *testing.T) {
	t.Parallel()
	p := withBacklog(t, nil)
	run, release := p.runUntilBlocked()
	p.source.Await(`SELECT (SELECT count(*) FROM pg_replication_slots) = 1 AND bool_and(backend_xmin IS NULL)
		FROM pg_stat_activity WHERE query ~ '^(FETCH|BEGIN;)'`)
	p.source.Await("SELECT confirmed_flush_lsn >= $1 FROM pg_replication_slots", p.target.Text("SELECT lsn::text FROM pgratchet.position"))
	release()
	p.source.Await("SELECT active FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid")
	p.source.Exec("UPDATE early SET note = 'streamed' WHERE id = 1")
	p.requireEqual()
	require.NotContains(t, run.stderr.String(), "will try again")
	require.NotContains(t, run.stderr.String(), "streamed rather than")
}

func TestBulkFetchingSurvivesALostConnection(t *testing.T) {
	t.Parallel()
	p := withBacklog(t, nil)
	run, release := p.runUntilBlocked()
	p.source.Await("SELECT count(pg_terminate_backend(pid)) > 0 FROM pg_stat_activity WHERE query ~ '^FETCH'")
	release()
	p.waitFor(run)
	p.requireEqual()
}

func TestSlotMovedDuringBulkFetchingIsAGap(t *testing.T) {
	t.Parallel()
	p := withBacklog(t, nil)
	run, release := p.runUntilBlocked()
	p.source.Exec("DELETE FROM early WHERE id = 1")
	p.source.Await("SELECT count(pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn())) = 1 FROM pg_replication_slots WHERE NOT active")
	release()
	require.Contains(t, run.requireExit(1).stderr.String(), "another consumer advanced it")
}

func TestBacklogIsStreamedWhereItCannotBeFetched(t *testing.T) {
	t.Parallel()
	for reason, settings := range map[string]map[string]string{
		"too few free replication slots": {"max_replication_slots": "2"},
		"synchronous_standby_names":      {"synchronous_standby_names": "other, PGRatchet", "synchronous_commit": "local"},
		"temp_file_limit":                {"work_mem": "1MB", "temp_file_limit": "64kB"},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			p := withBacklog(t, settings)
			run := p.replicate("--bulk-above", "64kB")
			p.requireEqual()
			require.Contains(t, run.stderr.String(), reason)
			require.NotContains(t, run.stderr.String(), "will try again")
		})
	}
}
