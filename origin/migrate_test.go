package origin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func migrateOn(t *testing.T, db *pgtest.Database) error {
	return pgx.BeginFunc(t.Context(), db.Connect(), func(tx pgx.Tx) error { return Migrate(t.Context(), tx) })
}

func TestKilledMigrationLeavesNothing(t *testing.T) {
	db := pgtest.NewDatabase(t, pgtest.Target(t))
	// The backend ends itself in the middle of the migration's statements.
	db.Exec(`CREATE FUNCTION die() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); END $$;
		CREATE EVENT TRIGGER die ON ddl_command_end WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION die();
		ALTER EVENT TRIGGER die ENABLE ALWAYS`)
	require.Error(t, migrateOn(t, db))
	require.True(t, db.Bool("SELECT to_regnamespace('pgratchet') IS NULL"))

	db.Exec("DROP EVENT TRIGGER die")
	require.NoError(t, migrateOn(t, db))
	require.NoError(t, migrateOn(t, db), "a second time changes nothing")
	require.EqualValues(t, formatVersion, db.Int("SELECT max(version) FROM pgratchet.version"))
}

// A publication FOR ALL TABLES on the target would otherwise fail pgratchet's own updates.
func TestEveryTableHasAReplicaIdentity(t *testing.T) {
	db := pgtest.NewDatabase(t, pgtest.Target(t))
	require.NoError(t, migrateOn(t, db))
	require.Empty(t, db.Texts(`SELECT relname FROM pg_class WHERE relnamespace = 'pgratchet'::regnamespace AND relkind = 'r'
		AND pg_get_replica_identity_index(oid) IS NULL`))
}

func TestNewerFormatIsRefused(t *testing.T) {
	db := pgtest.NewDatabase(t, pgtest.Target(t))
	require.NoError(t, migrateOn(t, db))
	db.Exec("INSERT INTO pgratchet.version VALUES ($1)", formatVersion+1)
	require.ErrorContains(t, migrateOn(t, db), "use the newer pgratchet")
	_, err := Store{Name: "any"}.Load(t.Context(), db.Connect())
	require.ErrorContains(t, err, "use the newer pgratchet")
}

const firstMigration = "migrations/0001_state.up.sql"

func TestReleasedMigrationsAreUnedited(t *testing.T) {
	for name, checksum := range map[string]string{
		firstMigration: "25c86ea446c5cbdadbd72faa8df1fd2be09d36b7d860a94139f42bbedf232687",
	} {
		sql, err := migrations.ReadFile(name)
		require.NoError(t, err)
		require.Equal(t, checksum, fmt.Sprintf("%x", sha256.Sum256(sql)), "targets have run %s as it was: add a migration instead", name)
	}
}

// newFormatOne has a row in each table, with a value in each column that is not its default.
func newFormatOne(t *testing.T) *pgtest.Database {
	db := pgtest.NewDatabase(t, pgtest.Target(t))
	sql, err := migrations.ReadFile(firstMigration)
	require.NoError(t, err)
	db.Exec("CREATE SCHEMA pgratchet; CREATE TABLE pgratchet.version (version bigint PRIMARY KEY); INSERT INTO pgratchet.version VALUES (1);" + string(sql))
	db.Exec(`SET search_path = pgratchet;
		INSERT INTO subscription VALUES ('shop', 'streaming', '7001', 16384, 'slot', true, '{feed}', true, '{sales.*}', '{audit}', true, true, true, true,
			'0/10', '[{"Object": "table log"}]', '{dropped}', 'ALTER TABLE', 'lost', 'broken', 'window', '{}', '{}', '0/20', '0/30',
			'2026-01-03', '2026-01-02', 'waiting', 'error', '2026-01-01', '0/40', '{0/50}');
		INSERT INTO position VALUES ('shop', '0/60', 2, '2026-01-04', '0/58');
		INSERT INTO object VALUES ('shop', 20000, 'table', 'sales', 'orders', 'copying', '0/1', '0/2', '0/3', true, true, true, '5:9:7', 11, 12,
			'20005/2 "id", "note"', true, true);
		INSERT INTO copied_range VALUES ('shop', 20000, 3, 9);
		INSERT INTO spool VALUES ('shop', 20000, DEFAULT, 'changes');
		INSERT INTO message VALUES ('shop', DEFAULT, '0/4', 'prefix', 'content');
		INSERT INTO schema_step VALUES ('shop', 1, 'index', 20000, 'title', 'CREATE INDEX', true);
		INSERT INTO shape VALUES ('shop', 'TABLE', 20000, '{"oid": 20000}');
		INSERT INTO hold VALUES ('shop', 'holder', '0/5', true, '2026-01-05');
		INSERT INTO conflict VALUES ('shop', DEFAULT, '2026-01-06', '0/6', 'sales', 'orders', 'INSERT', 'skipped', '(1)', '(2)')`)
	return db
}

// storedValues gives table|column|value for every column, and counts each concern's as the subscription's.
func storedValues(db *pgtest.Database) []string {
	return db.Texts(`SELECT DISTINCT CASE WHEN table_name = ANY ($1) THEN 'subscription' ELSE table_name END, column_name,
			(xpath('//value/text()', query_to_xml(format('SELECT %I::text AS value FROM pgratchet.%I', column_name, table_name), false, false, '')))[1]::text
		FROM information_schema.columns WHERE table_schema = 'pgratchet' AND table_name <> 'version'`, concerns)
}

func TestMigrationKeepsEveryValue(t *testing.T) {
	db, store := newFormatOne(t), Store{Name: "shop"}
	before := storedValues(db)
	loadedBefore, err := store.Load(t.Context(), db.Connect())
	require.NoError(t, err)

	require.NoError(t, migrateOn(t, db))
	rewritten := map[string]string{
		`object|layout|20005/2 "id", "note"`: "object|layout|20005",
		`shape|definition|{"oid": 20000}`:    `shape|definition|{"oid": 20000, "steps_outdated": true}`,
	}
	after := storedValues(db)
	for _, value := range before {
		require.NotRegexp(t, `\|$`, value, "the fixture leaves a column empty")
		require.Contains(t, after, cmp.Or(rewritten[value], value))
	}
	require.Contains(t, after, "schema_step|relations|{20000}")
	loadedAfter, err := store.Load(t.Context(), db.Connect())
	require.NoError(t, err)
	loadedAfter.SinceCurrent = loadedBefore.SinceCurrent
	require.Equal(t, loadedBefore, loadedAfter)
}

func TestMigrationGivesNewTablesTheOwnerAndGrantsOfTheOld(t *testing.T) {
	db := newFormatOne(t)
	db.Exec(`CREATE ROLE mover; CREATE ROLE "Monitor"; CREATE ROLE operator;
		DO $$ DECLARE name text; BEGIN FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'pgratchet' LOOP
			EXECUTE format('ALTER TABLE pgratchet.%I OWNER TO mover', name);
		END LOOP; END $$;
		GRANT SELECT ON ALL TABLES IN SCHEMA pgratchet TO "Monitor", PUBLIC;
		GRANT SELECT, UPDATE ON ALL TABLES IN SCHEMA pgratchet TO operator WITH GRANT OPTION`)
	const access = `SELECT DISTINCT relowner::regrole, ARRAY(SELECT unnest(relacl)::text ORDER BY 1)
		FROM pg_class WHERE relnamespace = 'pgratchet'::regnamespace AND relkind = 'r'`
	before := db.Texts(access)
	require.NoError(t, migrateOn(t, db))
	require.Equal(t, before, db.Texts(access))
}
