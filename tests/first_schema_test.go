package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSetUpCreatesWhatItMayAndIsAskedTo(t *testing.T) {
	t.Parallel()
	p := newTwinPair(t, nil)
	p.target.Exec(`ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO pg_monitor; CREATE FUNCTION public.clash() RETURNS int RETURN 1`)
	p.source.Exec(`DO $$ BEGIN EXECUTE format('GRANT CREATE ON DATABASE %I TO pg_monitor', current_database()); END $$;
		SET ROLE pg_monitor; CREATE SCHEMA kit; CREATE EXTENSION hstore SCHEMA kit VERSION '1.5'; RESET ROLE;
		CREATE FUNCTION local_rule(int) RETURNS int RETURN 1;
		CREATE TABLE item (id int PRIMARY KEY, n int DEFAULT local_rule(0) NOT NULL CHECK (local_rule(n) > 0), m int DEFAULT 2 CHECK (m > 0));
		CREATE INDEX by_rule ON item (local_rule(n)); CREATE INDEX by_m ON item (m); CREATE VIEW ruled AS SELECT local_rule(1);
		CREATE FUNCTION clash() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
		CREATE TRIGGER refused BEFORE INSERT ON item FOR EACH ROW EXECUTE FUNCTION clash();
		INSERT INTO item VALUES (1)`)
	p.target.Exec(`DO $$ BEGIN EXECUTE format('GRANT CREATE ON DATABASE %I TO pg_monitor', current_database()); END $$`)
	run := p.run("--exclude-object", "function local_*")
	run.awaitLog("trigger public.item refused")
	p.target.Await("SELECT count(*) = 1 FROM item")

	require.Equal(t, "1.5|pg_monitor", p.target.Text("SELECT extversion, extowner::regrole FROM pg_extension WHERE extname = 'hstore'"))
	require.True(t, p.target.Bool("SELECT relacl IS NULL FROM pg_class WHERE relname = 'item'"))
	require.Equal(t, []string{"by_m", "item", "item_pkey"},
		p.target.Texts("SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1"))
	require.Equal(t, []string{"2"}, p.target.Texts("SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'item'::regclass"))
	require.Equal(t, []string{"item_m_check"}, p.target.Texts("SELECT conname::text FROM pg_constraint WHERE conrelid = 'item'::regclass AND contype = 'c'"))
	require.True(t, p.target.Bool("SELECT count(*) = 1 FROM pgratchet.ledger WHERE part = 'INDEX by_m'"))
}

func TestSetUpThatIsRunAgainUndoesOnlyWhatHasChanged(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.source.Exec(firstAndLast + tangledSchema + "CREATE TABLE old (id int PRIMARY KEY)")
	release := holdLocks(t, p.source, "LOCK TABLE z IN SHARE UPDATE EXCLUSIVE MODE")
	run := p.run()
	run.awaitLog("waits for VACUUM or DDL on table public.z")
	run.kill()
	release()
	const untouched = "SELECT oid::text FROM pg_class WHERE relnamespace = 'shop'::regnamespace AND relkind IN ('r', 'p', 'S') ORDER BY 1"
	before := p.target.Texts(untouched)
	p.source.Exec("ALTER TABLE old RENAME TO renamed; INSERT INTO renamed VALUES (1)")
	p.waitFor(p.run())
	require.Equal(t, before, p.target.Texts(untouched))
	require.True(t, p.target.Bool("SELECT to_regclass('old') IS NULL FROM renamed"))
}
