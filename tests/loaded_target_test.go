package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCopyNoneStreamsFromWhereTheSlotStands(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(eventTable + "; INSERT INTO event VALUES ('loaded')")
	p.source.Exec("CREATE PUBLICATION feed FOR TABLE event")
	handed := p.handOver()
	p.source.Exec("INSERT INTO event VALUES ('in the slot')")
	p.replicate("--copy", "none", "--slot", handed, "--publication", "feed")
	p.requireEqual()
	require.Zero(t, object(p.status(), "event").RowsCopied)
}

func TestCopyNoneStreamsFromTheStartLSN(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(eventTable)
	p.source.Exec("CREATE PUBLICATION feed FOR TABLE event")
	tooEarly := flushedLSN(t, p.source)
	flags := []string{"--copy", "none", "--slot", p.handOver(), "--publication", "feed", "--start-lsn"}
	p.onBoth("INSERT INTO event VALUES ('in the slot, and loaded')")
	loadedAt := flushedLSN(t, p.source)
	p.source.Exec("INSERT INTO event VALUES ('only in the slot')")

	require.Contains(t, p.run(append(flags, tooEarly.String())...).requireExit(3).stderr.String(), "are lost")
	require.Contains(t, p.run(append(flags, "FFFF/0")...).requireExit(3).stderr.String(), "past the end of the source's WAL")
	p.replicate(append(flags, loadedAt.String())...)
	p.requireEqual()
}

func TestCopyNoneWithANewSlotWarnsAndStreams(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(eventTable + "; INSERT INTO event VALUES ('loaded')")
	p.replicate("--copy", "none").awaitLog("misses whatever the source has written since the target was loaded")
	p.source.Exec("INSERT INTO event VALUES ('streamed')")
	p.requireEqual()
}

func TestCopyNoneStopsAtChangesOlderThanThePublication(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(eventTable)
	handed := p.handOver()
	p.source.Exec("INSERT INTO event VALUES ('before any publication')")
	log := p.run("--copy", "none", "--slot", handed).requireExit(1).stderr.String()
	require.Contains(t, log, "will be newer than slot "+handed)
	require.Contains(t, log, "a publication was missing for part of the stream")

	p.replicate("--copy", "none", "--slot", handed, "--on-slot-lost", "recover")
	p.requireEqual()
	require.Contains(t, p.footprint(), "slot "+handed)
}

func TestCopyReconcileWritesOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth("CREATE TABLE item (id int PRIMARY KEY, note text); INSERT INTO item SELECT generate_series(1, 1000), 'same';" + eventTable)
	loadedBy := p.target.Text("SELECT xmin FROM item WHERE id = 1")
	p.source.Exec(`UPDATE item SET note = 'newer' WHERE id = 7; DELETE FROM item WHERE id = 8; INSERT INTO item VALUES (2000);
		INSERT INTO event VALUES ('twice'), ('twice')`)
	p.target.Exec("INSERT INTO event VALUES ('twice'), ('stray')")
	p.replicate("--copy", "reconcile")
	p.requireEqual()
	require.Equal(t, []string{"7", "2000"}, p.target.Texts("SELECT id FROM item WHERE xmin::text <> $1 ORDER BY id", loadedBy))
}
