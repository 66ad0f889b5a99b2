package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestRestoredTargetCatchesUpFromTheWindow(t *testing.T) {
	t.Parallel()
	source := pgtest.Private(t, pgtest.Source(t), pgserver.Options{Settings: map[string]string{"max_slot_wal_keep_size": "1GB"}})
	p := newPairOn(t, source, pgtest.Private(t, pgtest.Target(t), pgserver.Options{}))
	flags := []string{"--schema", "none", "--wal-window", "4MB"}
	p.replicateItems(flags...)
	original, restored := p.target, backupOf(t, p.target)
	copied := object(p.status(), "item")
	p.source.Exec(editItems)
	p.stopAndRelease(p.replicate(flags...))

	p.target, p.config.Target = restored, restored.URL
	run := p.replicate(flags...)
	p.requireEqual()
	require.Contains(t, run.stderr.String(), "catching up from the WAL window")
	require.Equal(t, copied, object(p.status(), "item"))

	// The window moves on, and leaves the other target behind.
	before := flushedLSN(t, p.source)
	p.source.Exec(editItems + "; SELECT pg_switch_wal()")
	p.source.Await("SELECT min(confirmed_flush_lsn) > $1::text::pg_lsn FROM pg_replication_slots", before.String())
	slot := p.status().Slot
	require.GreaterOrEqual(t, slot.WindowBytes, int64(4<<20))
	require.GreaterOrEqual(t, slot.RetainedBytes, slot.WindowBytes)
	require.Positive(t, *slot.SafeBytes)
	p.stopAndRelease(run)
	p.target, p.config.Target = original, original.URL
	p.requireLost("the target was restored", flags...)

	p.cli("drop", "--yes").requireExit(0)
	require.Empty(t, p.footprint())
}

func TestWindowLeavesSomeoneElsesSlotAlone(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(itemTable)
	p.source.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", p.config.Name+"_window")
	require.Contains(t, p.run("--wal-window", "1MB").requireExit(1).stderr.String(), "does not belong to this target")
	p.cli("drop", "--yes").requireExit(0)
	require.Equal(t, []string{"slot " + p.config.Name + "_window"}, p.footprint())
}
