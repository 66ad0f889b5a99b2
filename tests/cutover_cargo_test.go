package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCutoverCarriesWhatIsNotStreamed(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(keylessLog + `; CREATE UNLOGGED TABLE cache (id serial PRIMARY KEY); INSERT INTO cache DEFAULT VALUES;
		SELECT lo_from_bytea(5001, repeat('x', 5000000)::bytea), lo_from_bytea(5002, 'short'); GRANT SELECT ON LARGE OBJECT 5002 TO PUBLIC`)
	const largeObjects = "SELECT oid, md5(lo_get(oid)), lomacl FROM pg_largeobject_metadata ORDER BY oid"
	p.replicate("--keyless", "inserts")

	p.target.Exec("INSERT INTO cache VALUES (7); SELECT lo_from_bytea(5002, 'other')")
	refusal := p.cutover().requireExit(3).stderr.String()
	require.Contains(t, refusal, "unlogged table public.cache already holds rows")
	require.Contains(t, refusal, "large object 5002 exists on the target")
	p.target.Exec("TRUNCATE cache; SELECT lo_unlink(5002)")

	cutover, proceed := p.stallCutover("--reverse")
	p.source.Exec("UPDATE log SET line = 'edited after the checks'")
	proceed()
	require.Contains(t, cutover.requireExit(0).stdout.String(), "Carried over: unlogged table public.cache\nCarried over: 2 large objects")
	require.Equal(t, contents(p.source), contents(p.target))
	require.Equal(t, p.source.Texts(largeObjects), p.target.Texts(largeObjects))

	back := p.swapped()
	back.replicate()
	back.source.Exec("INSERT INTO cache DEFAULT VALUES; INSERT INTO log VALUES ('new'); SELECT lo_unlink(5001), lo_put(5002, 0, 'S')")
	back.cutover().requireExit(0)
	require.Equal(t, contents(p.source), contents(p.target))
	require.Equal(t, p.source.Texts(largeObjects), p.target.Texts(largeObjects))
}

func TestCutoverCopiesUnderThePauseOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + `CREATE UNLOGGED TABLE cache AS SELECT n, 'old' AS note FROM generate_series(1, 5000) AS n;
		CREATE UNLOGGED TABLE emptied AS SELECT 1 AS n; CREATE UNLOGGED TABLE still AS SELECT 1 AS n;
		SELECT lo_from_bytea(n, 'old') FROM generate_series(5001, 5600) AS n; CREATE PUBLICATION own FOR TABLE item`)
	p.replicate("--publication", "own")
	// This session reports what it has written only when it ends, which the fence sees to.
	writer := p.source.Connect()
	cutover, proceed := p.stallCutover()
	const (
		untouched = `SELECT (SELECT xmin::text FROM cache GROUP BY 1 HAVING count(*) > 4900), (SELECT xmin FROM still),
			(SELECT string_agg(DISTINCT xmin::text, ' ') FROM pg_largeobject WHERE loid BETWEEN 5005 AND 5600)`
		largeObjects = "SELECT oid, lo_get(oid), lomowner::regrole, lomacl, obj_description(oid, 'pg_largeobject') FROM pg_largeobject_metadata ORDER BY oid"
	)
	preloaded := p.target.Text(untouched)
	_, err := writer.Exec(t.Context(), `UPDATE cache SET note = 'new' WHERE n = 1; DELETE FROM cache WHERE n = 2; INSERT INTO cache VALUES (3, 'old');
		TRUNCATE emptied; SELECT lo_put(5001, 0, 'new'), lo_unlink(5002), lo_from_bytea(6000, 'made');
		COMMENT ON LARGE OBJECT 5003 IS 'it''s noted'; ALTER LARGE OBJECT 5004 OWNER TO pg_monitor; GRANT SELECT ON LARGE OBJECT 5004 TO PUBLIC`)
	require.NoError(t, err)
	proceed()
	cutover.requireExit(0)
	require.Equal(t, contents(p.source), contents(p.target))
	require.Equal(t, p.source.Texts(largeObjects), p.target.Texts(largeObjects))
	require.Equal(t, preloaded, p.target.Text(untouched))
	require.True(t, p.target.Bool("SELECT count(*) = 2 FROM pg_stats WHERE tablename = 'cache'"))
}

func TestCargoFromAnUndoneCutoverIsBroughtUpToDate(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + `CREATE UNLOGGED TABLE cache AS SELECT 1 AS n; SELECT lo_from_bytea(5001, 'old'), lo_from_bytea(5002, 'gone');
		CREATE UNLOGGED TABLE promoted (id int PRIMARY KEY); INSERT INTO promoted VALUES (1), (2)`)
	run := p.replicate()
	p.cutover("--on-switch", "false").requireExit(1)
	p.source.Exec("UPDATE cache SET n = 2; SELECT lo_put(5001, 0, 'new'), lo_unlink(5002); DELETE FROM promoted WHERE id = 1; ALTER TABLE promoted SET LOGGED")
	p.requireSameAfterCutover(run)
	require.Equal(t, []string{"5001|new"}, p.target.Texts("SELECT oid, encode(lo_get(oid), 'escape') FROM pg_largeobject_metadata"))
}

// extensionWithJobs gives an extension a configuration table, as its script would. None that comes with PostgreSQL has one.
const extensionWithJobs = `CREATE EXTENSION citext; CREATE TABLE job (id serial PRIMARY KEY, own boolean); INSERT INTO job (own) VALUES (false);
		ALTER EXTENSION citext ADD TABLE job; ALTER EXTENSION citext ADD SEQUENCE job_id_seq;
		UPDATE pg_extension SET extconfig = ARRAY['job'::regclass, 'job_id_seq'::regclass]::oid[], extcondition = '{"WHERE own", ""}' WHERE extname = 'citext'`

func TestCutoverCarriesFirstTheRowsOfAnExtensionThatAKeyNeeds(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(extensionWithJobs)
	p.source.Exec("INSERT INTO job (own) VALUES (true); CREATE TABLE outcome (job int PRIMARY KEY REFERENCES job); INSERT INTO outcome VALUES (2)")
	p.replicate()
	p.cutover().requireExit(0)
	require.Equal(t, contents(p.source), contents(p.target))
	require.True(t, p.target.Bool("SELECT convalidated FROM pg_constraint WHERE conname = 'outcome_job_fkey'"))
}

func TestCutoverCarriesTheUsersRowsOfAnExtension(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(extensionWithJobs)
	p.source.Exec(createItems + "INSERT INTO job (own) VALUES (true), (true); CREATE MATERIALIZED VIEW jobs AS SELECT count(*) FROM job")
	run := p.replicate()
	p.source.Exec("CREATE TABLE queue (id int PRIMARY KEY); INSERT INTO queue VALUES (1)")
	p.wait()
	p.source.Exec("ALTER EXTENSION citext ADD TABLE queue; INSERT INTO queue VALUES (2)")
	p.waitFor(run)
	const release = `ALTER EXTENSION "citext" DROP TABLE "public"."queue"`
	require.Contains(t, p.cutover("--dry-run").requireExit(3).stderr.String(), release)
	p.source.Exec(release + "; BEGIN; CREATE TABLE mail AS SELECT 1 AS n; ALTER EXTENSION citext ADD TABLE mail; COMMIT")
	require.Contains(t, p.cutover("--dry-run").requireExit(3).stderr.String(), "table public.mail of extension citext is not the same table")
	p.source.Exec("ALTER EXTENSION citext DROP TABLE mail; DROP TABLE mail")
	p.waitFor(run)
	p.cutover().requireExit(0)
	require.Equal(t, contents(p.source), contents(p.target))
	require.EqualValues(t, 3, p.target.Int("TABLE jobs"))
}

func TestCutoverRefreshesViewsAfterWhatTheyRead(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	// No catalog knows what the function reads, and the view that calls it is the older one.
	p.source.Exec(createItems + `CREATE UNLOGGED TABLE cache (n int);
		CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM public.late); END';
		CREATE MATERIALIZED VIEW early AS SELECT public.total() WITH NO DATA;
		CREATE MATERIALIZED VIEW late AS SELECT id FROM item UNION ALL TABLE cache; REFRESH MATERIALIZED VIEW early;
		ALTER TABLE item ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON item USING (id < 3); GRANT SELECT ON item TO pg_monitor;
		CREATE MATERIALIZED VIEW seen AS TABLE item; ALTER MATERIALIZED VIEW seen OWNER TO pg_monitor`)
	p.replicate()
	p.source.Exec(addItems + "INSERT INTO cache VALUES (0)")
	p.cutover().requireExit(0)
	require.Equal(t, "11|2", p.target.Text("SELECT (TABLE early), (SELECT count(*) FROM seen)"))
}

func TestRehearsalForeseesAViewThatCannotBeRefreshed(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + `CREATE TABLE rate (n int PRIMARY KEY);
		CREATE FUNCTION rates() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM public.rate); END';
		CREATE MATERIALIZED VIEW summary AS SELECT public.rates()`)
	p.replicate("--exclude", "rate")
	require.Contains(t, p.cutover("--dry-run").requireExit(3).stderr.String(), "materialized view public.summary cannot be refreshed")
}
