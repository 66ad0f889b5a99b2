package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTableThatLosesItsIdentityStopsFailingWrites(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		since      int
		lose, gain string
	}{
		"key dropped":      {14, "ALTER TABLE note DROP CONSTRAINT note_pkey", "ALTER TABLE note ADD PRIMARY KEY (id)"},
		"identity nothing": {14, "ALTER TABLE note REPLICA IDENTITY NOTHING", "ALTER TABLE note REPLICA IDENTITY FULL"},
		"virtual column": {
			18, "ALTER TABLE note REPLICA IDENTITY FULL, ADD loud text GENERATED ALWAYS AS (upper(text)) VIRTUAL", "ALTER TABLE note REPLICA IDENTITY DEFAULT",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPairSince(t, c.since, nil)
			p.source.Exec(createItems + "CREATE TABLE note (id int PRIMARY KEY, text text); INSERT INTO note VALUES (1, 'a'), (2, 'b')")
			tools := []string{"--pg-bin", p.source.Server.Install().BinDir}
			run := p.replicate(tools...)
			p.source.Exec(c.lose)
			p.source.Await("WITH edited AS (UPDATE note SET text = 'edited' WHERE id = 1 RETURNING 1) SELECT count(*) = 1 FROM edited")
			requireRefusal(t, p.cli("wait", "--timeout", "2m"), 1, "public.note is no longer replicated", "REPLICA IDENTITY")
			require.False(t, p.status().CanCutOver)
			p.requireStreaming()
			requireOneLife(run)

			run.kill()
			p.source.Exec("DELETE FROM note WHERE id = 2; " + c.gain)
			p.replicate(tools...)
			require.Equal(t, []string{"1|edited"}, p.target.Texts("SELECT id, text FROM note"))
			require.Empty(t, p.status().Unreplicated)
		})
	}
}
