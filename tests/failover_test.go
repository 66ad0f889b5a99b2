package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestSeveralHostsMeanThePrimary(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t, pgtest.Source(t), pgserver.Options{})
	p := newPairOn(t, server, server)
	standby := standbyOf(t, p.source, nil)
	// Whatever asks the standby, pg_dump too, finds no table.
	standby.Exec("SELECT pg_wal_replay_pause()")
	standby.Await("SELECT pg_get_wal_replay_pause_state() = 'paused'")
	p.source.Exec(itemTable + ";" + someItems)

	p.config.Source = multiHostURL(standby, p.source)
	p.config.Target = multiHostURL(p.target.On(standby.Server), p.target)
	p.replicate()
	p.source.Exec(editItems)
	p.requireEqual()

	require.NoError(t, server.Crash(t.Context()))
	require.Contains(t, p.cli("status").requireExit(1).stderr.String(), "only standbys answer")
}

func TestFailoverSlotCarriesTheStreamToTheNewPrimary(t *testing.T) {
	t.Parallel()
	p := newPairSince(t, 17, nil)
	primary := p.source
	primary.Exec(bankSchema)
	p.target.Exec(bankSchema + "; DELETE FROM account")
	primary.Exec("SELECT pg_create_physical_replication_slot('standby', true)")
	primary.Exec("ALTER SYSTEM SET synchronized_standby_slots = 'standby'")
	primary.Exec("SELECT pg_reload_conf()")
	standby := standbyOf(t, primary, map[string]string{"primary_slot_name": "standby", "hot_standby_feedback": "on", "sync_replication_slots": "on"})
	hurryStandbys(t, primary)
	p.config.Source = multiHostURL(standby, primary)
	stopTransfers, stopAudit := startTransfers(t, primary), startAudit(t, p.target)
	run := p.replicate("--schema", "none")
	copied := object(p.status(), "account")
	standby.Await("SELECT synced AND NOT temporary FROM pg_replication_slots WHERE slot_name = $1", p.config.Name)

	require.NoError(t, primary.Server.Crash(t.Context()))
	stopTransfers()
	require.NoError(t, standby.Server.Promote(t.Context()))
	standby.Exec("ALTER SYSTEM RESET synchronized_standby_slots")
	standby.Exec("SELECT pg_reload_conf()")
	p.source = standby
	stopTransfers = startTransfers(t, standby)
	awaitTransfers(standby, p.target)
	stopTransfers()
	p.requireEqual()
	stopAudit()
	require.True(t, run.alive())
	require.Equal(t, copied, object(p.status(), "account"))
}

// newStandbyPair reads from a standby, and returns its primary too.
func newStandbyPair(t *testing.T, settings map[string]string) (p *pair, primary *pgtest.Database, flags []string) {
	p = newPairSince(t, 16, map[string]string{"autovacuum": "off"})
	primary = p.source
	p.onBoth(itemTable)
	primary.Exec(someItems + "; CREATE PUBLICATION feed FOR TABLE item")
	p.useSource(standbyOf(t, primary, settings))
	hurryStandbys(t, primary)
	return p, primary, []string{"--schema", "none", "--publication", "feed"}
}

func TestStandbyAsTheSourceAndThenPromoted(t *testing.T) {
	t.Parallel()
	p, primary, flags := newStandbyPair(t, map[string]string{"hot_standby_feedback": "on"})
	run := p.replicate(flags...)
	primary.Exec(editItems)
	awaitReplay(t, primary, p.source)
	p.requireEqual()

	// The stream goes on into the new timeline, and the next run must know that it did.
	require.NoError(t, p.source.Server.Promote(t.Context()))
	p.source.Exec(editItems)
	p.requireEqual()
	run.kill()
	p.source.Exec(editItems)
	p.replicate(flags...)
	p.requireEqual()
}

func TestSlotOnAStandbyWhoseRowsWereRemoved(t *testing.T) {
	t.Parallel()
	p, primary, flags := newStandbyPair(t, nil)
	p.stopAndRelease(p.replicate(flags...))
	written := p.target.Text(untouched)
	primary.Exec(editItems + "; CREATE TABLE passing ()")
	primary.Exec("DROP TABLE passing")
	pgtest.Eventually(t, "the primary to remove rows that the slot needs", func() bool {
		primary.Exec("VACUUM pg_class")
		return p.source.Bool("SELECT conflicting FROM pg_replication_slots")
	})
	p.requireLost("invalidated the slot (rows_removed)", flags...)

	p.source.Exec("ALTER SYSTEM SET hot_standby_feedback = on")
	p.source.Exec("SELECT pg_reload_conf()")
	p.run(append(flags, "--on-slot-lost", "recover")...)
	p.awaitHealth("healthy")
	p.requireEqual()
	require.Equal(t, written, p.target.Text(untouched))
}
