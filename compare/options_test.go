package compare_test

import (
	"database/sql"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

const notes = `CREATE TABLE note (id int PRIMARY KEY, body text, updated_at int NOT NULL); INSERT INTO note SELECT g, 'text', 1 FROM generate_series(1, 10) g;`

func TestIgnoredColumnsAndRowsHideNothingElse(t *testing.T) {
	t.Parallel()
	p := newPair(t, notes+"CREATE TABLE draft () INHERITS (note); INSERT INTO draft VALUES (1, 'text', 1)")
	p.target.Exec("UPDATE note SET updated_at = 2; DELETE FROM note WHERE id = 9; INSERT INTO note VALUES (11, 'more', 2)")
	options := compare.Options{ExcludeColumns: []string{"note.updated_*"}, Where: []string{"note: id < 9"}}
	p.requireEqual(options)
	p.target.Exec("ALTER TABLE note DROP updated_at")
	p.requireEqual(options)

	p.target.Exec("UPDATE note SET body = NULL WHERE id = 2; DELETE FROM note WHERE id = 3; INSERT INTO note VALUES (0, 'first')")
	options.WholeRows = true
	require.Equal(t, `--- source
+++ target
table public.note: 1 missing, 1 extra, 1 different, of 8 rows
+ id=0
+   body: "first"
  id=2
-   body: "text"
+   body: NULL
- id=3
-   body: "text"
different: 1 of 2 tables, 0 of 0 sequences, 0 schema objects`, onlyRows(p.compare(options)).Diff())
}

func onlyRows(report *compare.Report) *compare.Report {
	report.Uncompared = nil
	return report
}

func TestStrictCountsWhatOnlyTheTargetHas(t *testing.T) {
	t.Parallel()
	for surplus, want := range map[string]string{
		"CREATE TABLE more ()":             "table public.more: exists only on the target",
		"CREATE SEQUENCE more":             "sequence public.more: extra on the target",
		"SELECT nextval('ticket')":         "sequence public.ticket: ahead",
		"ALTER TABLE note ADD more int":    "columns that only the target has: more",
		"CREATE INDEX more ON note (body)": "more: extra on the target",
	} {
		p := newPair(t, notes+"CREATE SEQUENCE ticket")
		p.requireEqual(compare.Options{Strict: true})
		p.target.Exec(surplus)
		p.requireEqual(compare.Options{})
		report := p.compare(compare.Options{Strict: true})
		require.False(t, report.Equal, surplus)
		require.Contains(t, report.String(), want)
	}
}

func TestWhatOnlyTheTargetHasCanBeExcluded(t *testing.T) {
	t.Parallel()
	p := newPair(t, notes)
	p.target.Exec("CREATE TABLE more (id serial)")
	p.requireEqual(compare.Options{Strict: true, Exclude: []string{"more"}})
}

func TestTwoSchemasOfOneDatabase(t *testing.T) {
	t.Parallel()
	db := pgtest.NewDatabase(t, pgtest.Target(t))
	for _, name := range []string{"old", `"New"`} {
		db.Exec("CREATE SCHEMA " + name + "; SET search_path = " + name + `; CREATE TYPE mood AS ENUM ('fine');
			CREATE TABLE person (id serial PRIMARY KEY, mood mood DEFAULT 'fine'); INSERT INTO person DEFAULT VALUES;
			CREATE TABLE visit (person int REFERENCES person, day int) PARTITION BY LIST (day); CREATE TABLE visit_1 PARTITION OF visit FOR VALUES IN (1);
			CREATE VIEW fine AS SELECT * FROM person WHERE mood = 'fine';
			CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.id := old.id; RETURN new; END $$;
			CREATE FUNCTION people() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM ` + name + `.person';
			CREATE TRIGGER keep BEFORE UPDATE ON person FOR EACH ROW EXECUTE FUNCTION keep()`)
	}
	db.Exec("CREATE TABLE public.apart (id serial)")
	p := pair{t, db, db}
	for _, tools := range []string{db.Server.Install().BinDir, ""} {
		p.requireEqual(compare.Options{SourceSchema: "old", TargetSchema: "New", Strict: true, PGBin: tools})
	}
	db.Exec(`SELECT nextval('old.person_id_seq'); INSERT INTO old.visit VALUES (1, 1); CREATE INDEX by_mood ON old.person (mood)`)
	options := compare.Options{SourceSchema: "old", TargetSchema: "New", PGBin: db.Server.Install().BinDir}
	report := p.compare(options)
	require.Contains(t, report.String(), "different: 1 of 2 tables, 1 of 1 sequence, 1 schema object")
	db.Exec(report.Schema[0].SQL)
	require.Empty(t, p.compare(options).Schema)
}

func TestPoolsAreOnlyToldHowToConnect(t *testing.T) {
	t.Parallel()
	p := newPair(t, notes)
	config, err := pgxpool.ParseConfig("pool_max_conns=1 host=127.0.0.1 user=postgres dbname=" + p.source.Name)
	require.NoError(t, err)
	// The port is in no connection string.
	config.ConnConfig.Port, config.ConnConfig.TLSConfig, config.ConnConfig.Fallbacks = uint16(p.source.Server.Port()), nil, nil
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	defer pool.Close()
	db := stdlib.OpenDB(*p.target.Connect().Config())
	defer db.Close()

	p.target.Exec("DELETE FROM note WHERE id = 4")
	report, err := compare.Between(t.Context(), pool, db, compare.Options{PGBin: p.target.Server.Install().BinDir})
	require.NoError(t, err)
	require.EqualValues(t, 1, report.Tables[0].Missing)
	require.Empty(t, report.Uncompared)
	_, err = db.ExecContext(t.Context(), "INSERT INTO note VALUES (4, 'text', 1)")
	require.NoError(t, err)

	_, err = compare.Between(t.Context(), pool, p.source.URL, compare.Options{})
	require.ErrorContains(t, err, "are the same database")
	_, err = compare.Between(t.Context(), pool, "", compare.Options{})
	require.ErrorIs(t, err, compare.ErrInvalidOptions)
	other, err := sql.Open("postgres", p.target.URL+"?sslmode=disable")
	require.NoError(t, err)
	defer other.Close()
	_, err = compare.Between(t.Context(), pool, other, compare.Options{})
	require.ErrorIs(t, err, compare.ErrInvalidOptions)
}

func TestErrorsHaveTypes(t *testing.T) {
	t.Parallel()
	p := newPair(t, notes)
	for want, options := range map[string]compare.Options{
		"matches no schema, table":    {Include: []string{"notes"}},
		"matches no column":           {ExcludeColumns: []string{"*.updated"}},
		"matches no table":            {Where: []string{"notes: true"}},
		`column "ids" does not exist`: {Where: []string{"note: ids > 1"}},
		"no table and colon":          {Where: []string{"true"}},
		"schema gone does not exist":  {SourceSchema: "public", TargetSchema: "gone"},
	} {
		_, err := compare.Databases(t.Context(), p.source.URL, p.target.URL, options)
		require.ErrorIs(t, err, compare.ErrInvalidOptions, want)
		require.ErrorContains(t, err, want)
		var explained *compare.Error
		require.ErrorAs(t, err, &explained)
		require.NotEmpty(t, explained.Fix)
	}
	_, err := compare.Databases(t.Context(), p.source.URL, "host="+t.TempDir(), compare.Options{})
	require.ErrorIs(t, err, compare.ErrUnreachable)
	_, err = compare.Databases(t.Context(), p.source.URL+"?options=-c%20role%3Dpg_monitor", p.target.URL, compare.Options{NoSchema: true})
	require.ErrorIs(t, err, compare.ErrDenied)
}
