package verify

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/origin"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestDifferingKeys(t *testing.T) {
	source, target := pgtest.NewDatabase(t, pgtest.Source(t)), pgtest.NewDatabase(t, pgtest.Source(t))
	const tables = `CREATE TABLE kept (id int PRIMARY KEY); CREATE TABLE locked (LIKE kept);
		CREATE TABLE rewritten (LIKE kept); CREATE TABLE renamed (LIKE kept); CREATE TABLE dropped (LIKE kept);`
	source.Exec(tables + "INSERT INTO kept VALUES (7)")
	target.Exec(tables)
	holder, err := source.Connect().Begin(t.Context())
	require.NoError(t, err)
	var snapshot string
	require.NoError(t, holder.QueryRow(t.Context(), "SELECT pg_export_snapshot()").Scan(&snapshot))
	source.Exec("ALTER TABLE rewritten ALTER id TYPE bigint; ALTER TABLE renamed RENAME TO other; DROP TABLE dropped")
	require.NoError(t, pg.Script(t.Context(), source.Connect(), "BEGIN; LOCK locked"))

	v := &Verifier{Link: &control.Link{SourceString: source.URL, TargetString: target.URL}}
	differing := func(table string) ([][]string, bool, error) {
		return v.DifferingKeys(t.Context(), origin.Definition{}, pg.Name{Schema: "public", Name: table}, snapshot)
	}
	keys, complete, err := differing("kept")
	require.NoError(t, err)
	require.True(t, complete)
	require.Equal(t, [][]string{{"7"}}, keys)
	for _, table := range []string{"rewritten", "renamed", "other", "dropped"} {
		_, _, err = differing(table)
		require.ErrorIs(t, err, rowcopy.ErrStale, table)
	}
	_, _, err = differing("locked")
	require.True(t, pg.Yielded(err), err)
}
