package origin

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// A released migration is never edited: add the next one, and raise formatVersion.
//
//go:embed migrations/*.sql
var migrations embed.FS

const formatVersion = 6

// Migrate creates or upgrades the pgratchet schema inside tx. The migrations and the
// version commit together, so a kill leaves nothing half done and nothing dirty.
func Migrate(ctx context.Context, tx pgx.Tx) error {
	if err := LockSchema(ctx, tx); err != nil {
		return err
	}
	version, err := storedVersion(ctx, tx)
	if err != nil || version == formatVersion {
		return err
	}
	return pg.Quietly(ctx, tx.Conn(), func() error { return migrateFrom(ctx, tx, version) })
}

func migrateFrom(ctx context.Context, tx pgx.Tx, version int) (err error) {
	if version == database.NilVersion {
		err = createVersionTable(ctx, tx)
	} else {
		err = requireNoOlderBuild(ctx, tx)
	}
	if err != nil {
		return err
	}
	files, err := iofs.New(migrations, "migrations")
	if err != nil {
		return err
	}
	migrator, err := migrate.NewWithInstance("embedded", files, "target", &migrationDriver{ctx: ctx, tx: tx})
	if err != nil {
		return err
	}
	defer func() { _, _ = migrator.Close() }()
	if err := migrator.Up(); err != nil {
		return fmt.Errorf("migrate the pgratchet schema: %w", err)
	}
	return nil
}

// Upgrade is Migrate in a transaction of its own.
func Upgrade(ctx context.Context, conn *pgx.Conn) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return Migrate(ctx, tx) })
}

// requireNoOlderBuild keeps a migration from pulling the state from under another subscription's run.
func requireNoOlderBuild(ctx context.Context, tx pgx.Tx) error {
	alive, err := olderBuildAlive(ctx, tx)
	if !alive {
		return err
	}
	return problem.Retry(&problem.Problem{
		Object: "the pgratchet schema on the target", Cause: "has an older format, and an older pgratchet is still working on it",
		Fix: "stop every run of the older pgratchet into this database, and start them with this one",
	})
}

// LockSchema serialises, until tx ends, subscriptions that change the target's schema.
func LockSchema(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1, 0)", schemaLockClass)
	return err
}

func createVersionTable(ctx context.Context, tx pgx.Tx) error {
	// Even with IF NOT EXISTS, CREATE SCHEMA needs a privilege that a role given the schema may lack.
	_, err := tx.Exec(ctx, `DO $$ BEGIN IF to_regnamespace('pgratchet') IS NULL THEN CREATE SCHEMA pgratchet; END IF; END $$;
		CREATE TABLE pgratchet.version (version bigint PRIMARY KEY)`)
	return err
}

// storedVersion returns database.NilVersion if pgratchet has stored nothing here.
func storedVersion(ctx context.Context, db pg.Querier) (int, error) {
	var installed bool
	err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_catalog.pg_tables
		WHERE schemaname = 'pgratchet' AND tablename = 'version')`).Scan(&installed)
	if err != nil || !installed {
		return database.NilVersion, err
	}
	var version int
	if err := db.QueryRow(ctx, "SELECT coalesce(max(version), -1) FROM pgratchet.version").Scan(&version); err != nil {
		return 0, problem.Explain(err, "the pgratchet schema on the target", "cannot be read",
			"connect as the role that `pgratchet run` uses, or one granted USAGE on the schema and SELECT on its tables")
	}
	if version > formatVersion {
		return 0, &problem.Problem{
			Object: "the pgratchet schema on the target",
			Cause:  fmt.Sprintf("has format %d, and this build reads formats up to %d", version, formatVersion),
			Fix:    "use the newer pgratchet that wrote it",
		}
	}
	return version, nil
}

// migrationDriver runs golang-migrate in one transaction. The library's own driver commits
// a dirty flag first, which a kill would leave behind.
type migrationDriver struct {
	ctx context.Context // The library's interface passes none.
	tx  pgx.Tx
}

func (*migrationDriver) Open(string) (database.Driver, error) { return nil, errors.ErrUnsupported }
func (*migrationDriver) Drop() error                          { return errors.ErrUnsupported }
func (*migrationDriver) Close() error                         { return nil }
func (*migrationDriver) Lock() error                          { return nil }
func (*migrationDriver) Unlock() error                        { return nil }

func (d *migrationDriver) Run(migration io.Reader) error {
	sql, err := io.ReadAll(migration)
	if err != nil {
		return err
	}
	return pg.Script(d.ctx, d.tx.Conn(), string(sql))
}

func (d *migrationDriver) SetVersion(version int, dirty bool) error {
	if dirty {
		return nil
	}
	_, err := d.tx.Exec(d.ctx, "INSERT INTO pgratchet.version VALUES ($1)", version)
	return err
}

func (d *migrationDriver) Version() (version int, dirty bool, err error) {
	version, err = storedVersion(d.ctx, d.tx)
	return version, false, err
}
