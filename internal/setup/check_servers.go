package setup

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

const (
	oldestMajor = 14
	newestMajor = 18
)

// server is one side's settings, and the connected role.
type server struct {
	role, database                     string
	superuser, bypassesRLS             bool
	standby, mayCreate                 bool
	encoding, locale, collationVersion string
}

func readServer(ctx context.Context, conn *pgx.Conn) (s server, err error) {
	// Through JSON, since the columns that name the locale differ between versions.
	err = conn.QueryRow(ctx, `SELECT r.rolname, d.datname, r.rolsuper, r.rolsuper OR r.rolbypassrls, pg_is_in_recovery(),
			has_database_privilege(d.oid, 'CREATE'), pg_encoding_to_char(d.encoding),
			coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale', d.datcollate::text),
			coalesce(to_jsonb(d) ->> 'datcollversion', '')
		FROM pg_catalog.pg_roles r, pg_catalog.pg_database d WHERE r.rolname = current_user AND d.datname = current_database()`,
	).Scan(&s.role, &s.database, &s.superuser, &s.bypassesRLS, &s.standby, &s.mayCreate, &s.encoding, &s.locale, &s.collationVersion)
	return s, err
}

func (s server) grantCreate() string {
	return fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s", pg.Ident(s.database), pg.Ident(s.role))
}

func (c *checker) checkVersions() {
	for i, conn := range []*pgx.Conn{c.Source, c.Target} {
		side := []string{"the source", "the target"}[i]
		supported := fmt.Sprintf("use PostgreSQL %d to %d", oldestMajor, newestMajor)
		if major := pg.Major(conn); major < oldestMajor {
			c.block(side, fmt.Sprintf("is PostgreSQL %d, which is too old", major), supported)
		} else if major > newestMajor {
			c.warn(side, fmt.Sprintf("is PostgreSQL %d, which this build has not been tested with", major), supported+", or a newer pgratchet")
		}
	}
}

func (c *checker) checkServers(ctx context.Context) (err error) {
	if c.source, err = readServer(ctx, c.Source); err != nil {
		return err
	}
	if c.target, err = readServer(ctx, c.Target); err != nil {
		return err
	}
	c.checkLocales()
	if err := c.checkDistinct(ctx); err != nil {
		return err
	}
	if err := c.checkSourceSettings(ctx); err != nil {
		return err
	}
	return c.checkTargetSettings(ctx)
}

// checkDistinct uses a lock, since a clone has every identifier that its original has.
func (c *checker) checkDistinct(ctx context.Context) error {
	return pgx.BeginFunc(ctx, c.Source, func(tx pgx.Tx) error {
		key, free := rand.Int64(), false
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", key); err != nil {
			return err
		}
		err := c.Target.QueryRow(ctx, "SELECT pg_try_advisory_xact_lock($1)", key).Scan(&free)
		if err == nil && !free {
			c.block("the source and the target", "are the same database", "correct --source or --target")
		}
		return err
	})
}

func (c *checker) checkLocales() {
	source, target := c.source, c.target
	if source.encoding != target.encoding && (target.encoding != "UTF8" || source.encoding == "SQL_ASCII") {
		c.warn("the target", fmt.Sprintf("is encoded in %s and the source in %s; text that does not convert will stop replication", target.encoding, source.encoding),
			"create the target database with ENCODING "+pg.Literal(source.encoding))
	}
	normal := func(locale string) string { return strings.ReplaceAll(strings.ToLower(locale), "-", "") }
	switch {
	case normal(source.locale) != normal(target.locale):
		c.warn("the target", fmt.Sprintf("has the collation %s and the source %s, so text will sort differently", target.locale, source.locale),
			"if that is not intended, create the target with: CREATE DATABASE ... TEMPLATE template0 LOCALE "+pg.Literal(source.locale)+";")
	case source.collationVersion != target.collationVersion && source.collationVersion != "" && target.collationVersion != "":
		c.warn("the target", fmt.Sprintf("has version %s of the collation %s and the source %s, so some text may sort differently",
			target.collationVersion, target.locale, source.collationVersion), "indexes are built afresh and stay right; check queries that rely on the order")
	}
}

func (c *checker) checkSourceSettings(ctx context.Context) error {
	var (
		walLevel, keepSize, idleTimeout, standbys, feedback string
		mayReplicate                                        bool
	)
	// Managed services confer replication through a role of their own.
	err := c.Source.QueryRow(ctx, `SELECT current_setting('wal_level'), current_setting('max_slot_wal_keep_size'),
			coalesce(current_setting('idle_replication_slot_timeout', true), '0'), current_setting('synchronous_standby_names'),
			current_setting('hot_standby_feedback'),
			EXISTS (SELECT FROM pg_roles WHERE (rolname = session_user AND (rolsuper OR rolreplication))
				OR (rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')))`,
	).Scan(&walLevel, &keepSize, &idleTimeout, &standbys, &feedback, &mayReplicate)
	if err != nil {
		return err
	}
	if walLevel != "logical" {
		c.block("the source", "has wal_level = "+walLevel+", and logical replication needs wal_level = logical",
			onSource("ALTER SYSTEM SET wal_level = logical")+" then restart it (on a managed service, turn on its logical replication setting)")
	}
	if !mayReplicate {
		c.block("role "+pg.Display(c.source.role), "may not replicate from the source", onSource("ALTER ROLE "+pg.Ident(c.source.role)+" REPLICATION"))
	}
	if c.source.standby && pg.Major(c.Source) < 16 {
		c.block("the source", "is a standby, which can only be decoded from PostgreSQL 16", "point --source at the primary")
	}
	if c.source.standby && feedback != "on" {
		c.warn("the source", "is a standby without hot_standby_feedback, so vacuuming on its primary can invalidate the slot",
			onSource("ALTER SYSTEM SET hot_standby_feedback = on; SELECT pg_reload_conf()"))
	}
	if keepSize != "-1" {
		c.warn("the source", "has max_slot_wal_keep_size = "+keepSize+", so it gives up the slot if pgratchet falls that far behind",
			"if that is less than it writes during an outage, "+onSource("ALTER SYSTEM SET max_slot_wal_keep_size = '...'; SELECT pg_reload_conf()"))
	}
	if idleTimeout != "0" {
		c.warn("the source", "has idle_replication_slot_timeout = "+idleTimeout+", so it gives up the slot if pgratchet is stopped for that long",
			onSource("ALTER SYSTEM SET idle_replication_slot_timeout = 0; SELECT pg_reload_conf()"))
	}
	if strings.Contains(standbys, "*") {
		c.warn("the source", "has * in synchronous_standby_names, so pgratchet counts as a synchronous standby and commits may wait for it",
			onSource("ALTER SYSTEM SET synchronous_standby_names = '<the real standbys>'; SELECT pg_reload_conf()"))
	}
	return nil
}

func (c *checker) checkTargetSettings(ctx context.Context) error {
	if c.target.standby {
		c.block("the target", "is a standby, which cannot be written", "point --target at the primary")
		return nil
	}
	role := pg.Ident(c.target.role)
	if err := pg.Script(ctx, c.Target, "SET LOCAL session_replication_role = replica; SELECT"); err != nil {
		if c.Target.IsClosed() {
			return err
		}
		fix := onTarget("GRANT SET ON PARAMETER session_replication_role TO " + role)
		if pg.Major(c.Target) < 15 {
			fix = onTarget("ALTER ROLE "+role+" SET session_replication_role = replica") + " (as a superuser; PostgreSQL 14 has no grant for it)"
		}
		var already bool
		if err := c.Target.QueryRow(ctx, "SELECT current_setting('session_replication_role') = 'replica'").Scan(&already); err != nil {
			return err
		}
		if !already {
			c.block("role "+pg.Display(c.target.role), "may not set session_replication_role on the target, which keeps triggers from firing twice", fix)
		}
	}
	var mayStore, exists bool
	err := c.Target.QueryRow(ctx, `SELECT count(*) > 0, coalesce(bool_and(has_schema_privilege(oid, 'CREATE')), $1)
		FROM pg_catalog.pg_namespace WHERE nspname = 'pgratchet'`, c.target.mayCreate).Scan(&exists, &mayStore)
	if err == nil && !mayStore {
		fix := c.target.grantCreate()
		if exists {
			fix = "GRANT ALL ON SCHEMA pgratchet TO " + role + "; GRANT ALL ON ALL TABLES IN SCHEMA pgratchet TO " + role
		}
		c.block("role "+pg.Display(c.target.role), "may not keep its state in the pgratchet schema on the target", onTarget(fix))
	}
	return err
}
