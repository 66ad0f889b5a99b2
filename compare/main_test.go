package compare_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type pair struct {
	t              *testing.T
	source, target *pgtest.Database
}

func newPair(t *testing.T, onBoth string) pair {
	t.Helper()
	p := pair{t, pgtest.NewDatabase(t, pgtest.Source(t)), pgtest.NewDatabase(t, pgtest.Target(t))}
	p.source.Exec(onBoth)
	p.target.Exec(onBoth)
	return p
}

func (p pair) compare(options compare.Options) *compare.Report {
	p.t.Helper()
	report, err := compare.Databases(p.t.Context(), p.source.URL, p.target.URL, options)
	require.NoError(p.t, err)
	return report
}

func (p pair) requireEqual(options compare.Options) {
	p.t.Helper()
	report := p.compare(options)
	require.True(p.t, report.Equal, report.String())
}

func export(t *testing.T, db *pgtest.Database) (snapshot string) {
	t.Helper()
	tx, err := db.Connect().Begin(t.Context())
	require.NoError(t, err)
	require.NoError(t, tx.QueryRow(t.Context(), "SELECT pg_export_snapshot()").Scan(&snapshot))
	return snapshot
}
