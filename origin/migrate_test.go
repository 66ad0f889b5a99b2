package origin

import (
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
		CREATE EVENT TRIGGER die ON ddl_command_end WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION die()`)
	require.Error(t, migrateOn(t, db))
	require.True(t, db.Bool("SELECT to_regnamespace('pgratchet') IS NULL"))

	db.Exec("DROP EVENT TRIGGER die")
	require.NoError(t, migrateOn(t, db))
	require.NoError(t, migrateOn(t, db), "a second time changes nothing")
	require.EqualValues(t, formatVersion, db.Int("SELECT max(version) FROM pgratchet.version"))
}

func TestNewerFormatIsRefused(t *testing.T) {
	db := pgtest.NewDatabase(t, pgtest.Target(t))
	require.NoError(t, migrateOn(t, db))
	db.Exec("INSERT INTO pgratchet.version VALUES ($1)", formatVersion+1)
	require.ErrorContains(t, migrateOn(t, db), "use the newer pgratchet")
	_, err := Store{Name: "any"}.Load(t.Context(), db.Connect())
	require.ErrorContains(t, err, "use the newer pgratchet")
}
