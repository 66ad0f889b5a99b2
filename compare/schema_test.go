package compare_test

import (
	"bytes"
	"net/url"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func (p pair) newer() *pgserver.Server {
	if p.target.Server.Install().Major > p.source.Server.Install().Major {
		return p.target.Server
	}
	return p.source.Server
}

// restore gives the target the source's schema through pg_dump. An older target skips what it does not know.
func (p pair) restore() {
	p.t.Helper()
	newer := p.newer()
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

func listed(report *compare.Report) (found []string) {
	for _, drift := range report.Schema {
		found = append(found, string(drift.Difference)+" "+drift.Kind+" "+drift.Object)
	}
	return found
}

func (p pair) runDriftSQL(report *compare.Report) {
	p.t.Helper()
	for _, drift := range report.Schema {
		require.NotEmpty(p.t, drift.SQL, drift.Object)
		p.target.Exec(drift.SQL)
	}
}

// compareAsVisitor compares as a role that may read no table, so that neither pg_dump nor a stand-in will serve.
func (p pair) compareAsVisitor() *compare.Report {
	p.t.Helper()
	visiting := func(db *pgtest.Database) string {
		address, err := url.Parse(db.URL)
		require.NoError(p.t, err)
		address.User = url.User("visitor")
		return address.String()
	}
	options := compare.Options{NoRows: true, PGBin: p.newer().Install().BinDir}
	report, err := compare.Databases(p.t.Context(), visiting(p.source), visiting(p.target), options)
	require.NoError(p.t, err)
	return report
}

func TestDrift(t *testing.T) {
	p := newPair(t, `CREATE ROLE "Clerk"; CREATE ROLE visitor LOGIN`)
	p.source.Exec(readFile(t, "testdata/schema.sql"))
	p.source.Exec("GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO visitor")
	p.restore()
	bin := p.newer().Install().BinDir
	report := p.compare(compare.Options{PGBin: bin})
	require.True(t, report.Equal, report.String())
	require.Empty(t, report.Uncompared)
	report = p.compareAsVisitor()
	require.True(t, report.Equal, report.String())
	require.Contains(t, report.String(), "not compared: aggregate, casts and parentheses")

	p.source.Exec(readFile(t, "testdata/migration.sql"))
	report = p.compare(compare.Options{PGBin: bin})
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
		"missing index public.event_at",
		"changed default public.item.price",
		"changed constraint sane on public.item",
		"missing constraint line_n_key on public.line",
		"missing constraint item_id_fkey on public.item",
		"missing constraint public.line.n NOT NULL",
		"missing constraint early on public.event",
		"missing constraint public.event.at NOT NULL",
		"changed trigger touch on public.event",
		"changed owner table public.line",
		`missing grant column public.line.item to "Clerk"`,
		`missing grant sequence public.item_id_seq to "Clerk"`,
		"changed grant function public.twice(integer) to PUBLIC",
	}, listed(report))
	require.ElementsMatch(t, listed(report), listed(p.compareAsVisitor()))
	require.Len(t, listed(p.compare(compare.Options{NoOwner: true, NoACL: true})), len(report.Schema)-4)
	require.NotContains(t, p.compare(compare.Options{Exclude: []string{"line"}}).String(), "line")

	p.runDriftSQL(report)
	p.requireEqual(compare.Options{PGBin: bin})
}

func TestDriftOfEveryKind(t *testing.T) {
	p := newPair(t, `CREATE TABLE item (id int PRIMARY KEY, v int); INSERT INTO item VALUES (1, 1), (2, 1); CREATE TYPE box_of AS (a int);
		CREATE FOREIGN DATA WRAPPER nowhere; CREATE SERVER far FOREIGN DATA WRAPPER nowhere; CREATE FUNCTION one() RETURNS int RETURN 1`)
	options := compare.Options{PGBin: p.newer().Install().BinDir}
	p.target.Exec("GRANT SELECT ON item TO pg_monitor")
	require.Error(t, pg.Script(t.Context(), p.target.Connect(), "CREATE UNIQUE INDEX CONCURRENTLY by_v ON item (v)"))
	p.source.Exec(`CREATE TEXT SEARCH DICTIONARY plain (template = simple);
		CREATE OPERATOR === (function = int4eq, leftarg = int, rightarg = int);
		CREATE CAST (box_of AS text) WITH INOUT;
		ALTER TABLE item ENABLE ROW LEVEL SECURITY, SET (fillfactor = 50); CREATE POLICY own ON item USING (v > 0);
		REVOKE EXECUTE ON FUNCTION one FROM PUBLIC; COMMENT ON FUNCTION one IS 'two
			lines';
		CREATE RULE keep AS ON DELETE TO item DO INSTEAD NOTHING;
		CREATE EXTENSION citext;
		CREATE INDEX by_v ON item (v);
		CREATE TABLE event (id int) PARTITION BY RANGE (id);
		CREATE VIEW U&"a\000D\000Aview" AS SELECT 1 AS U&"a\000Acolumn";
		CREATE USER MAPPING FOR PUBLIC SERVER far OPTIONS (password 'hunter2');
		ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO pg_monitor`)
	p.source.Exec("CREATE SUBSCRIPTION feed CONNECTION 'password=hunter2' PUBLICATION p WITH (connect = false, slot_name = NONE)")
	defer p.source.Exec("DROP SUBSCRIPTION feed")

	report := p.compare(options)
	require.ElementsMatch(t, []string{
		"missing text search dictionary public.plain",
		"missing operator public.===(integer, integer)",
		"missing cast (public.box_of AS text)",
		"missing row security public.item",
		"missing option table public.item: fillfactor",
		"missing policy own on public.item",
		"extra grant table public.item to pg_monitor",
		"changed grant function public.one() to PUBLIC",
		"missing comment function public.one()",
		"missing rule keep on public.item",
		"missing extension citext",
		"changed index public.by_v",
		"missing table public.event",
		`missing view public.U&"a\000D\000Aview"`,
		"missing user mapping public SERVER far",
		"missing default privileges FOR ROLE postgres IN SCHEMA public on tables to pg_monitor",
	}, listed(report))
	require.Equal(t, []string{"subscription feed"}, report.Uncompared)
	require.NotContains(t, report.String(), "hunter2")
	require.NotContains(t, report.String(), "\r")

	options.ExcludeObjects = []string{"user mapping *"}
	p.runDriftSQL(p.compare(options))
	p.requireEqual(options)

	_, err := compare.Databases(t.Context(), p.source.URL, p.target.URL, compare.Options{PGBin: t.TempDir()})
	require.ErrorContains(t, err, "--pg-bin")
}
