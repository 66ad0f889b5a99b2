package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/catalog"
)

func TestKeylessTableIsRefusedAndStaysWritable(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(keylessLog)
	const fix = `ALTER TABLE "public"."log" REPLICA IDENTITY FULL`
	requireRefusal(t, p.run(), 3, "table public.log has no replica identity", fix)
	require.Empty(t, p.footprint())
	p.source.Exec("UPDATE log SET line = 'second'")

	p.source.Exec(fix)
	p.replicate()
	p.source.Exec("UPDATE log SET line = 'third'")
	p.requireEqual()
}

func TestKeylessInsertsStreamAndWaitCopiesEditsAgain(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(keylessLog)
	run := p.replicate("--keyless", "inserts")
	run.awaitLog("only its inserts and truncates are streamed")
	require.True(t, object(p.status(), "log").InsertsOnly)

	p.source.Exec("INSERT INTO log VALUES ('second'), ('third')")
	p.target.Await("SELECT count(*) = 3 FROM log")

	p.source.Exec("UPDATE log SET line = 'edited' WHERE line = 'first'; DELETE FROM log WHERE line = 'second'")
	p.wait()
	require.Equal(t, []string{"edited", "third"}, p.target.Texts("SELECT line FROM log ORDER BY line"))
	require.Empty(t, p.status().Warnings)
}

func TestWaitSeesAKeylessUpdateFromAnOpenSession(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(keylessLog)
	p.replicate("--keyless", "inserts")

	// A session that has just reported its statistics keeps the next ones to itself for seconds.
	application := p.source.Connect()
	for _, sql := range []string{"SELECT count(*) FROM log", "UPDATE log SET line = 'edited'"} {
		_, err := application.Exec(t.Context(), sql)
		require.NoError(t, err)
	}
	p.requireEqual()
}

func TestKeylessTablesComeAndGoWhileRunning(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + "CREATE TABLE note (id int PRIMARY KEY, text text); INSERT INTO note VALUES (1, 'a'), (2, 'b')")
	run := p.replicate("--keyless", "inserts")

	p.source.Exec("CREATE TABLE tag (id int, text text); INSERT INTO tag VALUES (1, 'a'), (1, 'b'); ALTER TABLE note DROP CONSTRAINT note_pkey")
	p.source.Await("WITH edited AS (UPDATE note SET text = 'edited' WHERE id = 1 RETURNING 1) SELECT count(*) = 1 FROM edited")
	p.waitFor(run)
	require.True(t, object(p.status(), "tag").InsertsOnly)
	require.True(t, object(p.status(), "note").InsertsOnly)
	p.source.Exec("DELETE FROM tag WHERE text = 'a'; INSERT INTO tag VALUES (2, 'c'); INSERT INTO note VALUES (2, 'again')")
	p.target.Await("SELECT EXISTS (SELECT FROM tag WHERE id = 2) AND EXISTS (SELECT FROM note WHERE text = 'again')")

	p.source.Exec("ALTER TABLE tag ADD PRIMARY KEY (id); UPDATE tag SET text = 'keyed' WHERE id = 2")
	p.waitFor(run)
	require.False(t, object(p.status(), "tag").InsertsOnly)
	p.source.Exec("UPDATE tag SET id = 3 WHERE id = 1")
	p.target.Await("SELECT string_agg(id || text, ' ' ORDER BY id) = '2keyed 3b' FROM tag")
	require.Equal(t, []string{"note"}, p.source.Texts("SELECT tablename FROM pg_publication_tables WHERE pubname LIKE '%inserts'"))
	p.source.Exec("CREATE PUBLICATION audit; CREATE PUBLICATION audit_inserts WITH (publish = 'insert')")
	own := p.source.Texts("SELECT pubname FROM pg_publication WHERE oid IN (" + catalog.OwnPublicationsSQL + ") ORDER BY 1")
	require.Equal(t, []string{p.config.Name, p.config.Name + "_inserts"}, own)
	requireOneLife(run)
	p.requireEqual()
}
