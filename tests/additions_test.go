package tests

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/origin"
)

func connectAsSource(t *testing.T, database *pgtest.Database) (*pg.Endpoint, *pgx.Conn) {
	t.Helper()
	endpoint, err := pg.ParseEndpoint(pg.Source, database.URL)
	require.NoError(t, err)
	conn, err := endpoint.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { pg.Close(conn) })
	return endpoint, conn
}

func TestAdditionsTakeOnlyWhatTheyNeed(t *testing.T) {
	t.Parallel()
	source := newPrivatePair(t, nil).source
	source.Exec(tangledSchema + firstAndLast + "CREATE TABLE excluded (hot int REFERENCES shop.hot)")
	oid := func(name string) uint32 { return uint32(source.Int("SELECT $1::text::regclass::oid::bigint", name)) }
	hot, early, event, event1 := oid("shop.hot"), oid("shop.early"), oid("shop.event"), oid("shop.event1")
	endpoint, conn := connectAsSource(t, source)
	tools := source.Server.Install().BinDir
	plan := func(wanted uint32, name string) (map[string]origin.Step, []string, error) {
		steps, err := dump.PlanAdditions(t.Context(), endpoint, conn, dump.Options{Tools: tools}, dump.Additions{
			Wanted: []dump.Address{dump.Relation(wanted)}, Replicated: map[uint32]uint32{hot: hot, early: early, event1: event1},
			OnTarget: func(n pg.Name) bool { return n.Name != name && n.Name != name+"_id_seq" && n.Name != "ticket" },
			Selected: func(uint32) bool { return false },
		})
		byTitle, titles := map[string]origin.Step{}, []string{}
		for _, step := range steps {
			byTitle[step.Title], titles = step, append(titles, step.Title)
		}
		return byTitle, titles, err
	}
	holdLocks(t, source, "LOCK TABLE a, excluded; DROP VIEW shop.on_top CASCADE")

	steps, titles, err := plan(hot, "hot")
	require.NoError(t, err)
	require.Subset(t, titles, []string{
		"schema shop", "extension hstore", "type shop.mood", "domain shop.amount", "sequence shop.ticket", "sequence shop.hot_id_seq",
		"function shop.sound(shop.hot)", "function shop.touch()", "statistics shop.related", "policy shop.hot calm",
	})
	require.NotContains(t, titles, "fk constraint public.excluded excluded_hot_fkey")
	require.NotContains(t, titles, "table shop.early")
	require.NotContains(t, titles, "type shop.wrapped")
	require.ElementsMatch(t, []uint32{early, hot}, steps["fk constraint shop.early early_hot_fkey"].Relations)
	require.Equal(t, hot, steps["constraint shop.hot hot_pkey"].Table)

	steps, _, err = plan(event1, "event1")
	require.NoError(t, err)
	require.True(t, steps["table attach shop.event1"].Attach)
	require.Equal(t, []uint32{event1}, steps["table shop.event1"].Relations)
	attach := steps["index attach shop.event1_pkey"]
	require.ElementsMatch(t, []uint32{event, event1}, attach.Relations)
	require.True(t, attach.Optional && attach.Stage == origin.StageLinks)

	_, _, err = plan(oid("a"), "a")
	require.True(t, pg.Yielded(err), "%v", err)
}

func TestPublishingOneTable(t *testing.T) {
	t.Parallel()
	source := newPair(t).source
	source.Exec(firstAndLast + "CREATE PUBLICATION p")
	_, conn := connectAsSource(t, source)
	tables, err := catalog.Tables(t.Context(), conn)
	require.NoError(t, err)
	a, z := tables[0], tables[1]
	const published = "SELECT tablename FROM pg_publication_tables"

	release := hold(t, source, "LOCK TABLE a IN SHARE UPDATE EXCLUSIVE MODE")
	require.True(t, pg.Yielded(catalog.PublishTable(t.Context(), conn, "p", &catalog.SentTable{Table: a})))
	release()
	for range 2 {
		require.NoError(t, catalog.PublishTable(t.Context(), conn, "p", &catalog.SentTable{Table: a}))
	}
	require.Equal(t, []string{"a"}, source.Texts(published))
	for range 2 {
		require.NoError(t, catalog.UnpublishTable(t.Context(), conn, "p", a))
	}

	source.Exec("ALTER TABLE a RENAME TO b; ALTER TABLE z RENAME TO a")
	require.ErrorIs(t, catalog.PublishTable(t.Context(), conn, "p", &catalog.SentTable{Table: a}), catalog.ErrVanished)
	require.ErrorIs(t, catalog.PublishTable(t.Context(), conn, "p", &catalog.SentTable{Table: z}), catalog.ErrVanished)
	require.Empty(t, source.Texts(published))
}
