package tests

import (
	"fmt"
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// handOver makes a slot as an administrator would, and returns its name.
func (p *pair) handOver() string {
	p.t.Helper()
	return p.source.Text("SELECT slot_name FROM pg_create_logical_replication_slot($1, 'pgoutput')", p.source.Name+"_dba")
}

func connectReplication(t *testing.T, database *pgtest.Database) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), database.URL+"?replication=database")
	require.NoError(t, err)
	t.Cleanup(func() { pg.Close(conn) })
	return conn
}

func TestOldHandedSlotGetsAConsistentCopyAndIsKept(t *testing.T) {
	t.Parallel()
	for name, slots := range map[string]string{"with a slot to spare": "2", "with none": "1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPrivatePair(t, map[string]string{"max_replication_slots": slots})
			p.source.Exec(bankSchema)
			handed := p.handOver()
			stopTransfers, stopAudit := startTransfers(t, p.source), startAudit(t, p.target)
			run := p.replicate("--slot", handed)
			awaitTransfers(p.source, p.target)
			stopTransfers()
			p.requireEqual()
			stopAudit()
			require.Equal(t, slots == "1", p.target.Bool("SELECT bool_or(snapshot <> '') FROM pgratchet.object"), "copied under an ordinary snapshot")

			run.stop()
			p.cli("drop", "--yes").requireExit(0)
			require.Equal(t, []string{"slot " + handed}, p.footprint())
		})
	}
}

func TestUnfitHandedSlotIsRefused(t *testing.T) {
	t.Parallel()
	p, other := newPair(t), newPair(t)
	p.source.Exec(eventTable + "; CREATE PUBLICATION feed FOR TABLE event")
	foreignPlugin := p.source.Text("SELECT slot_name FROM pg_create_logical_replication_slot($1, 'test_decoding')", p.source.Name+"_text")
	twoPhase := p.source.Text("SELECT slot_name FROM pg_create_logical_replication_slot($1, 'pgoutput', false, true)", p.source.Name+"_2pc")
	busy, reader := p.handOver(), connectReplication(t, p.source)
	require.NoError(t, pglogrepl.StartReplication(t.Context(), reader, busy, 0, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names 'feed'"},
	}))
	before := p.footprint()
	for _, refused := range []struct{ slot, cause string }{
		{busy, fmt.Sprintf("is in use by pid %d", reader.PID())},
		{foreignPlugin, "is not a pgoutput slot of the source database"},
		{twoPhase, "two-phase decoding"},
		{other.handOver(), "is not a pgoutput slot of the source database"},
	} {
		require.Contains(t, p.run("--slot", refused.slot).requireExit(3).stderr.String(), refused.cause)
	}
	require.Equal(t, before, p.footprint())
}

func TestCopyUnderTheSnapshotOfAHandedSlot(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(eventTable + "; CREATE PUBLICATION feed FOR TABLE event; INSERT INTO event VALUES ('in the snapshot')")
	created, err := pglogrepl.CreateReplicationSlot(t.Context(), connectReplication(t, p.source), p.source.Name+"_dba", "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{SnapshotAction: "EXPORT_SNAPSHOT"})
	require.NoError(t, err)
	p.source.Exec("INSERT INTO event VALUES ('after it')")

	stale := p.run("--slot", created.SlotName, "--publication", "feed", "--snapshot", "00000001-00000001-1").requireExit(1)
	require.Contains(t, stale.stderr.String(), "leave --snapshot out")

	p.replicate("--slot", created.SlotName, "--publication", "feed", "--snapshot", created.SnapshotName)
	p.requireEqual()
	table := object(p.status(), "event")
	require.EqualValues(t, 1, table.RowsCopied)
	require.Equal(t, p.source.Text("SELECT $1::text::pg_lsn", created.ConsistentPoint), p.source.Text("SELECT $1::text::pg_lsn", table.LSN2.String()))
}
