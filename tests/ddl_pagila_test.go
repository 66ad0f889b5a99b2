//go:build pagila

package tests

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPagilaThroughAHistoryOfMigrations(t *testing.T) {
	t.Parallel()
	history, err := os.ReadFile("testdata/pagila-migrations.sql")
	require.NoError(t, err)
	migrations := strings.Split(string(history), "\n\n")
	require.Len(t, migrations, 20)

	p := newPair(t)
	loadPagila(t, p.source, "postgres")
	stopTraffic := p.startWriting(30, pagilaTraffic)
	run := p.replicate()
	for version, migration := range migrations {
		// The traffic begins with rental, so this keeps the two from deadlocking.
		p.source.Exec("LOCK rental IN SHARE MODE;\n" + migration)
		p.source.Exec("INSERT INTO schema_migrations VALUES ($1::int)", version)
		p.source.Await("SELECT max(actor_id) > $1 FROM actor", p.source.Int("SELECT max(actor_id) + 10 FROM actor"))
	}
	p.waitFor(run)
	p.cli("verify").requireExit(0)
	stopTraffic()
	p.waitFor(run)
	p.requireFollowed()
}
