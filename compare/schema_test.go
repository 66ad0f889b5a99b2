package compare_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/compare"
)

// restore gives the target the source's schema through pg_dump. An older target skips what it does not know.
func (p pair) restore() {
	p.t.Helper()
	newer := p.source.Server
	if p.target.Server.Install().Major > newer.Install().Major {
		newer = p.target.Server
	}
	dump, err := newer.Command(p.t.Context(), "pg_dump", "--schema-only", p.source.URL).Output()
	require.NoError(p.t, err)
	psql := newer.Command(p.t.Context(), "psql", "--no-psqlrc", "--quiet", p.target.URL)
	psql.Stdin = bytes.NewReader(dump)
	output, err := psql.CombinedOutput()
	require.NoError(p.t, err, string(output))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestDrift(t *testing.T) {
	p := newPair(t, `CREATE ROLE "Clerk"`)
	p.source.Exec(readFile(t, "testdata/schema.sql"))
	p.restore()
	p.requireEqual(compare.Options{})

	p.source.Exec(readFile(t, "testdata/migration.sql"))
	report := p.compare(compare.Options{})
	var found []string
	for _, drift := range report.Schema {
		found = append(found, string(drift.Difference)+" "+drift.Kind+" "+drift.Object)
	}
	require.ElementsMatch(t, []string{
		"extra trigger touch on public.item",
		"extra index public.item_code",
		"extra constraint line_item_fkey on public.line",
		"extra constraint public.item.state NOT NULL",
		"missing schema reports",
		"missing type reports.level",
		"missing view reports.base",
		"missing function reports.top(reports.level)",
		"changed function public.twice(integer)",
		"changed view public.cheap",
		"changed materialized view public.totals",
		"missing index public.totals_state",
		"missing index public.event_at",
		"changed default public.item.price",
		"changed constraint sane on public.item",
		"missing constraint line_n_key on public.line",
		"missing constraint item_id_fkey on public.item",
		"missing constraint public.line.n NOT NULL",
		"changed trigger touch on public.event",
		"changed owner table public.line",
		`missing grant column public.line.item to "Clerk"`,
		`missing grant sequence public.item_id_seq to "Clerk"`,
		"changed grant function public.twice(integer) to PUBLIC",
	}, found)
	require.Len(t, p.compare(compare.Options{NoOwner: true, NoACL: true}).Schema, len(found)-4)
	require.NotContains(t, p.compare(compare.Options{Exclude: []string{"line"}}).String(), "line")

	for _, drift := range report.Schema {
		require.NotEmpty(t, drift.SQL, drift.Object)
		p.target.Exec(drift.SQL)
	}
	p.requireEqual(compare.Options{})
}
