package pgtest_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestServersAreSharedAndDistinct(t *testing.T) {
	require.Same(t, pgtest.Source(t), pgtest.Source(t))
	require.NotEqual(t, pgtest.Source(t).Port(), pgtest.Target(t).Port())
}

func TestQueries(t *testing.T) {
	db := pgtest.NewDatabase(t, pgtest.Target(t))
	db.Exec("CREATE TABLE item (id int, tags text[]); INSERT INTO item VALUES (1, '{a,b}')")
	db.Exec("INSERT INTO item VALUES ($1)", 2)

	require.EqualValues(t, 3, db.Int("SELECT sum(id::bigint) FROM item"))
	require.True(t, db.Bool("SELECT count(*) = $1 FROM item", 2))
	require.Equal(t, "{a,b}", db.Text("SELECT tags FROM item WHERE id = $1", 1))
	require.Equal(t, []string{"1|{a,b}", "2|"}, db.Texts("TABLE item ORDER BY id"))
	require.Empty(t, db.Texts("SELECT id FROM item WHERE false"))
}

func TestAwaitOutlastsRestartAndMissingTable(t *testing.T) {
	server := pgtest.Private(t, pgtest.Source(t), pgserver.Options{})
	db := pgtest.NewDatabase(t, server)
	require.NoError(t, server.Crash(t.Context()))

	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() {
		assert.NoError(t, server.Resume(t.Context()))
		db.Exec("CREATE TABLE late AS SELECT true AS arrived")
	})
	db.Await("TABLE late")
}

func TestCleanupDropsDatabaseWithActiveSlot(t *testing.T) {
	server := pgtest.Source(t)
	observer := pgtest.NewDatabase(t, server)
	var name string
	var waitForConsumer func() error
	ctx := t.Context()
	require.True(t, t.Run("owner", func(t *testing.T) {
		db := pgtest.NewDatabase(t, server)
		name = db.Name
		db.Exec("SELECT pg_create_logical_replication_slot(slot, 'pgoutput') FROM unnest('{idle,busy}'::name[]) AS slot")
		consumer := server.Command(ctx, "pg_recvlogical", "--dbname", name, "--slot=busy", "--start", "--no-loop",
			"--file=-", "--option=proto_version=1", "--option=publication_names=none")
		require.NoError(t, consumer.Start())
		waitForConsumer = consumer.Wait
		db.Await("SELECT active FROM pg_replication_slots WHERE slot_name = 'busy'")
	}))
	require.Error(t, waitForConsumer())
	require.Zero(t, observer.Int("SELECT count(*) FROM pg_replication_slots"))
	require.Zero(t, observer.Int("SELECT count(*) FROM pg_database WHERE datname = $1", name))
}
