package backlog

import (
	"context"
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// recorder keeps every message but those that describe relations, which each chunk repeats.
type recorder struct{ messages []string }

func (r *recorder) Decode(_ context.Context, message []byte) error {
	if message[0] != 'R' {
		r.messages = append(r.messages, hex.EncodeToString(message))
	}
	return nil
}

func (*recorder) Reached(pg.LSN)  {}
func (*recorder) Durable() pg.LSN { return 0 }

// newBacklog has transactions of so few bytes that commit records often lie across a chunk's end.
func newBacklog(t *testing.T) (*pgtest.Database, *Fetcher) {
	database := pgtest.NewDatabase(t, pgtest.Target(t))
	database.Exec("CREATE TABLE item (id int); CREATE PUBLICATION everything FOR ALL TABLES")
	database.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", database.Name)
	long := database.Connect()
	require.NoError(t, pg.Script(t.Context(), long, "BEGIN; INSERT INTO item VALUES (-1)"))
	database.Exec("DO $$ BEGIN FOR n IN 1..15000 LOOP INSERT INTO item VALUES (n); COMMIT; END LOOP; END $$")
	require.NoError(t, pg.Script(t.Context(), long, "INSERT INTO item VALUES (-2); COMMIT"))
	source, err := pg.ParseEndpoint(pg.Source, database.URL)
	require.NoError(t, err)
	fetcher, err := Open(t.Context(), source, Options{
		Slot: database.Name, Least: 1, Observer: telemetry.New(nil, nil),
		PluginOptions: [][2]string{{"proto_version", "1"}, {"publication_names", "everything"}},
	})
	require.NoError(t, err)
	t.Cleanup(fetcher.Close)
	return database, fetcher
}

func TestChunksHoldEachTransactionOnce(t *testing.T) {
	database, fetcher := newBacklog(t)
	now, err := fetcher.survey(t.Context())
	require.NoError(t, err)
	want := database.Texts(`SELECT encode(data, 'hex') FROM pg_logical_slot_peek_binary_changes($1, NULL, NULL,
		'proto_version', '1', 'publication_names', 'everything') WHERE get_byte(data, 0) <> ascii('R')`, database.Name)
	var got recorder
	for from := now.Confirmed; from < now.Flushed; {
		to := min(now.Flushed, (from/largestPage+1)*largestPage)
		require.NoError(t, fetcher.Advance(t.Context(), from-largestPage))
		piece, err := fetcher.decode(t.Context(), from, to)
		require.NoError(t, err)
		require.NoError(t, piece.read(t.Context(), &got))
		from = to
	}
	require.Len(t, want, 3*15000+4)
	require.Equal(t, want, got.messages)
}

func TestDrainDeclinesRatherThanLeaveAGap(t *testing.T) {
	for name, c := range map[string]struct{ sabotage, reason string }{
		"the slot was moved": {
			"SELECT pg_replication_slot_advance(slot_name, confirmed_flush_lsn + 1000) FROM pg_replication_slots WHERE database = current_database()",
			"cannot advance",
		},
		"the publication was missing": {"", "publication"},
	} {
		t.Run(name, func(t *testing.T) {
			database, fetcher := newBacklog(t)
			now, err := fetcher.survey(t.Context())
			require.NoError(t, err)
			if c.sabotage == "" {
				fetcher.PluginOptions[1][1] = "later"
				database.Exec("CREATE PUBLICATION later FOR ALL TABLES")
			} else {
				database.Exec(c.sabotage)
			}
			var got recorder
			err = fetcher.Drain(t.Context(), now.Confirmed, &got)
			require.ErrorAs(t, err, new(Declined))
			require.ErrorContains(t, err, c.reason)
			require.Empty(t, got.messages)
		})
	}
}
