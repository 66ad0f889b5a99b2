package tests

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

// replicateItems leaves the target caught up, and the slot idle. It needs no pg_dump, so the source may be of any version.
func (p *pair) replicateItems(flags ...string) {
	p.t.Helper()
	p.onBoth(itemTable)
	p.source.Exec(someItems)
	p.stopAndRelease(p.replicate(append(flags, "--schema", "none")...))
}

var lostRange = regexp.MustCompile(`changes from (\S+) to (\S+) are lost`)

// requireLost requires a run to stop, for good, with the reason and a range that begins or ends at the target's position.
func (p *pair) requireLost(reason string, flags ...string) {
	p.t.Helper()
	before, position := contents(p.target), p.status().AppliedLSN
	for range 2 {
		log := p.run(append(flags, "--schema", "none")...).requireExit(1).stderr.String()
		require.Contains(p.t, log, reason)
		match := lostRange.FindStringSubmatch(log)
		require.Contains(p.t, match, position.String(), log)
		from, _ := subscriber.ParseLSN(match[1])
		to, _ := subscriber.ParseLSN(match[2])
		require.Less(p.t, from, to)
	}
	require.EqualValues(p.t, "lost", p.status().Health)
	require.Equal(p.t, before, contents(p.target))
}

// requireRecovery requires the target to be repaired rather than emptied, and to stream again.
func (p *pair) requireRecovery() {
	p.t.Helper()
	written := p.target.Text(untouched)
	p.run("--schema", "none", "--on-slot-lost", "recover")
	p.awaitHealth("healthy")
	// Enough ids to pass those of a history that was lost.
	p.source.Exec(someItems)
	p.requireEqual()
	require.Equal(p.t, written, p.target.Text(untouched))
}

func TestSlotMovedOrDroppedBySomeoneElse(t *testing.T) {
	t.Parallel()
	const drop = "SELECT pg_drop_replication_slot($1)"
	for name, harm := range map[string]struct {
		statements []string
		reason     string
	}{
		"advanced":      {[]string{"SELECT pg_replication_slot_advance($1, pg_current_wal_flush_lsn())"}, "another consumer advanced it"},
		"dropped":       {[]string{drop}, "the slot was dropped"},
		"created again": {[]string{drop, "SELECT pg_create_logical_replication_slot($1, 'pgoutput')"}, "dropped and created again"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			p.replicateItems()
			p.source.Exec(editItems)
			for _, statement := range harm.statements {
				p.source.Exec(statement, p.config.Name)
			}
			p.requireLost(harm.reason)
			p.requireRecovery()
		})
	}
}

func TestSlotWhoseWALWasRemoved(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, map[string]string{"max_slot_wal_keep_size": "1MB"})
	p.replicateItems()
	for range 3 {
		p.source.Exec(editItems + "; SELECT pg_switch_wal()")
	}
	p.source.Exec("CHECKPOINT")
	require.Equal(t, "wal_removed", p.status().Slot.Invalidated)
	p.requireLost("invalidated the slot (wal_removed)")
	p.requireRecovery()
}

func TestSlotThatWasIdleForTooLong(t *testing.T) {
	t.Parallel()
	p := newPairSince(t, 18, map[string]string{"idle_replication_slot_timeout": "1s"})
	p.replicateItems()
	p.source.Exec(editItems)
	p.source.Await("SELECT inactive_since < now() - interval '2s' FROM pg_replication_slots")
	p.source.Exec("CHECKPOINT")
	p.requireLost("invalidated the slot (idle_timeout)")
	p.requireRecovery()
}

func TestSourceRestoredToBeforeThePosition(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.replicateItems()
	restored := backupOf(t, p.source)
	p.source.Exec(editItems + "; SELECT pg_switch_wal()")
	p.replicate("--schema", "none").stop()
	p.useSource(restored)
	p.requireLost("restored or promoted to a point before")

	// It is no better once it has written past the position.
	for range 2 {
		p.source.Exec("INSERT INTO item VALUES (DEFAULT); SELECT pg_switch_wal()")
	}
	p.requireLost("restored or promoted to a point before")
	p.requireRecovery()
}

func TestSourcePromotedBeforeThePosition(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.replicateItems()
	promoted := standbyOf(t, p.source, nil)
	require.NoError(t, promoted.Server.Promote(t.Context()))
	p.source.Exec(editItems)
	p.replicate("--schema", "none").stop()
	p.useSource(promoted)
	// Only the timeline shows it now.
	p.source.Exec("INSERT INTO item VALUES (DEFAULT); SELECT pg_switch_wal()")
	require.Greater(t, flushedLSN(t, p.source), p.status().AppliedLSN)
	p.requireLost("restored or promoted to a point before")
	p.requireRecovery()
}

func TestConnectingIsNoRecovery(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	// With a window every table stays ready, so that only the stream is left to prove.
	flags := []string{"--schema", "none", "--wal-window", "100GB"}
	p.replicateItems(flags...)
	p.source.Exec(editItems)
	p.source.Exec("SELECT pg_drop_replication_slot($1)", p.config.Name)
	release := hold(t, p.target, "LOCK item IN SHARE MODE")
	for range 2 {
		started := p.target.Text("SELECT now()")
		run := p.run(flags...)
		p.target.Await(`SELECT count(*) > 0 FROM pg_locks, pgratchet.heartbeat
			WHERE relation = 'item'::regclass AND waitstart > $1::text::timestamptz AND heartbeat_at > waitstart + interval '1s'`, started)
		require.EqualValues(t, "recovering", p.status().Health)
		run.kill()
		require.EqualValues(t, "recovering", p.status().Health)
	}
	release()
	p.run(flags...)
	p.awaitHealth("healthy")
	require.Equal(t, contents(p.source), contents(p.target))
}
