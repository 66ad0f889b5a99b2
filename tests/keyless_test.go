package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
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
