package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDropRemovesOnlyWhatRunCreated(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec("CREATE TABLE item (id serial PRIMARY KEY); INSERT INTO item SELECT FROM generate_series(1, 3)")
	data := contents(p.source)
	run := p.replicate()
	created := []string{"slot " + p.config.Name, "publication " + p.config.Name, "publication " + p.config.Name + "_inserts", "schema pgratchet"}

	requireRefusal(t, p.cli("drop", "--yes"), 1, "is running", "stop `pgratchet run` first")
	require.ElementsMatch(t, created, p.footprint())

	run.stop()
	unconfirmed := p.cli("drop").requireExit(2).stderr.String()
	require.Contains(t, unconfirmed, "will remove slot "+p.config.Name)
	require.Contains(t, unconfirmed, "confirm with --yes")
	require.ElementsMatch(t, created, p.footprint())

	require.Contains(t, p.cli("drop", "--yes").requireExit(0).stdout.String(), "removed slot "+p.config.Name)
	require.Empty(t, p.footprint())
	require.Equal(t, data, contents(p.source))
	require.Equal(t, data, contents(p.target))
	require.Contains(t, p.cli("drop", "--yes").requireExit(0).stdout.String(), "nothing was removed")
}

func TestDropKeepsAHandedSlotAndPublication(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	slot := p.config.Name + "_handed"
	p.source.Exec("CREATE TABLE item (id int PRIMARY KEY); CREATE PUBLICATION handed FOR TABLE item")
	p.source.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", slot)
	p.source.Exec("INSERT INTO item VALUES (1)")
	run := p.replicate("--slot", slot, "--publication", "handed")
	p.source.Exec("INSERT INTO item VALUES (2)")
	p.requireEqual()
	run.stop()

	require.Contains(t, p.cli("drop", "--yes").requireExit(0).stdout.String(), "kept slot "+slot)
	require.ElementsMatch(t, []string{"slot " + slot, "publication handed"}, p.footprint())
}
