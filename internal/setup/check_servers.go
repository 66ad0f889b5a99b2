package setup

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/roles"
	"github.com/pgratchet/pgratchet/internal/service"
)

const (
	oldestMajor = 14
	newestMajor = 18
)

// server is one side's settings, and the connected role.
type server struct {
	role, login, database               string
	superuser, bypassesRLS              bool
	standby, mayCreate, mayUseTemporary bool
	// servesApplication says that the role owns or may write some table, so that an application may be using it too.
	servesApplication bool
	service.Service
}

func readServer(ctx context.Context, conn *pgx.Conn) (s server, err error) {
	err = conn.QueryRow(ctx, `SELECT r.rolname, session_user::text, d.datname, r.rolsuper, r.rolsuper OR r.rolbypassrls, pg_is_in_recovery(),
			has_database_privilege(d.oid, 'CREATE'), has_database_privilege(d.oid, 'TEMPORARY')
		FROM pg_catalog.pg_roles r, pg_catalog.pg_database d WHERE r.rolname = current_user AND d.datname = current_database()`,
	).Scan(&s.role, &s.login, &s.database, &s.superuser, &s.bypassesRLS, &s.standby, &s.mayCreate, &s.mayUseTemporary)
	if err == nil {
		s.Service, err = service.Recognize(ctx, conn)
	}
	return s, err
}

// mayServeApplication reports whether a role owns or has been let write some table of the source's, or is connected to it for another purpose.
func mayServeApplication(ctx context.Context, source pg.Querier, role string) (may bool, err error) {
	err = source.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, pg_roles r
			WHERE r.rolname = $1 AND c.relkind IN ('r', 'p') AND `+catalog.UserRelationSQL+`
				AND (c.relowner = r.oid OR EXISTS (SELECT FROM aclexplode(c.relacl) WHERE grantee = r.oid AND privilege_type <> 'SELECT')))
		OR EXISTS (SELECT FROM pg_stat_activity WHERE usename = $1 AND datname = current_database() AND application_name NOT LIKE 'pgratchet%'
			AND pid NOT IN (SELECT pid FROM pg_stat_replication UNION ALL `+pg.OwnSessionsSQL+`))`, role).Scan(&may)
	return may, err
}

func (s server) grantCreate() string {
	return fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s", pg.Ident(s.database), pg.Ident(s.role))
}

func (c *checker) checkVersions(context.Context) error {
	for i, conn := range []*pgx.Conn{c.Source, c.Target} {
		side := []string{"the source", "the target"}[i]
		supported := fmt.Sprintf("use PostgreSQL %d to %d", oldestMajor, newestMajor)
		if major := pg.Major(conn); major < oldestMajor {
			c.block(side, fmt.Sprintf("is PostgreSQL %d, which is too old", major), supported)
		} else if major > newestMajor {
			c.warn(side, fmt.Sprintf("is PostgreSQL %d, which this build has not been tested with", major), supported+", or a newer pgratchet")
		}
	}
	if len(c.Blockers) > 0 {
		return errFutile
	}
	return nil
}

func (c *checker) checkServers(ctx context.Context) (err error) {
	if c.source, err = readServer(ctx, c.Source); err != nil {
		return err
	}
	if c.target, err = readServer(ctx, c.Target); err != nil {
		return err
	}
	for _, side := range []*server{&c.source, &c.target} {
		if side.servesApplication, err = mayServeApplication(ctx, c.Source, side.role); err != nil {
			return err
		}
	}
	if c.roles, err = roles.ReadSides(ctx, c.Source, c.Target, c.exclusions.Role); err != nil {
		return err
	}
	if err := c.checkLocales(ctx); err != nil {
		return err
	}
	if c.target.standby {
		c.block("the target", "is a standby, which cannot be written", "point --target at the primary")
	}
	if c.Once || c.Reselect {
		return nil
	}
	if err := c.checkSourceSettings(ctx); err != nil || c.target.standby {
		return err
	}
	return c.checkTargetSettings(ctx)
}

func (c *checker) checkSourceSettings(ctx context.Context) error {
	var (
		walLevel, keepSize, idleTimeout, standbys, feedback string
		decodes                                             bool
	)
	err := c.Source.QueryRow(ctx, `SELECT current_setting('wal_level'), current_setting('max_slot_wal_keep_size'),
			coalesce(current_setting('idle_replication_slot_timeout', true), '0'), current_setting('synchronous_standby_names'),
			current_setting('hot_standby_feedback'), `+pg.DecodesSQL,
	).Scan(&walLevel, &keepSize, &idleTimeout, &standbys, &feedback, &decodes)
	if err != nil {
		return err
	}
	switch cause := "has wal_level = " + walLevel + ", and logical replication needs wal_level = logical"; {
	case decodes:
	case c.source.Managed():
		c.block("the source", cause, "on "+c.source.Name+", "+c.source.Decoding)
	default:
		c.blockUntil(pg.Source, "the source", cause, "ALTER SYSTEM SET wal_level = logical", "then restart it (on a managed service, turn on its logical replication setting)")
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
	if err := c.checkReplicaMode(ctx); err != nil {
		return err
	}
	role := pg.Ident(c.target.role)
	var exists bool
	err := c.Target.QueryRow(ctx, `SELECT count(*) > 0, coalesce(bool_and(has_schema_privilege(oid, 'CREATE')), $1)
		FROM pg_catalog.pg_namespace WHERE nspname = 'pgratchet'`, c.target.mayCreate).Scan(&exists, &c.mayStore)
	if err == nil && !c.mayStore {
		fix := c.target.grantCreate()
		if exists {
			fix = "GRANT ALL ON SCHEMA pgratchet TO " + role + "; GRANT ALL ON ALL TABLES IN SCHEMA pgratchet TO " + role
		}
		c.blockUntil(pg.Target, "role "+pg.Display(c.target.role), "may not keep its state in the pgratchet schema on the target", fix, "")
	}
	return err
}
