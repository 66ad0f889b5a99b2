package dump

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// departure is one way in which the current role's default privileges differ from the built-in ones.
type departure struct {
	// Schema is zero for the whole database.
	Schema                      uint32
	Objects, Privilege, Grantee string
	Added, Grantable            bool
}

const departuresSQL = `
SELECT d.defaclnamespace, k.objects, p.privilege_type,
	CASE p.grantee WHEN 0 THEN 'PUBLIC' ELSE pg_catalog.quote_ident(pg_catalog.pg_get_userbyid(p.grantee)) END, p.added, p.is_grantable
FROM pg_catalog.pg_default_acl d
JOIN (VALUES ('r', 'r', 'TABLES'), ('S', 's', 'SEQUENCES'), ('f', 'f', 'FUNCTIONS'), ('T', 'T', 'TYPES'), ('n', 'n', 'SCHEMAS'), ('L', 'L', 'LARGE OBJECTS'))
	AS k(type, code, objects) ON k.type = d.defaclobjtype::text,
LATERAL (
	WITH given AS (SELECT * FROM pg_catalog.aclexplode(d.defaclacl)),
		builtin AS (SELECT * FROM pg_catalog.aclexplode(pg_catalog.acldefault(k.code::"char", d.defaclrole)) WHERE d.defaclnamespace = 0)
	SELECT *, true AS added FROM given WHERE (grantor, grantee, privilege_type, is_grantable) NOT IN (TABLE builtin)
	UNION ALL
	SELECT *, false FROM builtin WHERE (grantor, grantee, privilege_type, is_grantable) NOT IN (TABLE given)
) p
WHERE pg_catalog.pg_get_userbyid(d.defaclrole) = current_user`

// lockDefaultsSQL makes connections take turns, since the second to alter a catalog row would fail.
const lockDefaultsSQL = "SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtextextended('pgratchet default privileges', 0))"

// WithoutDefaultPrivileges runs work so that what it creates has only the built-in privileges, which a dump's grants assume.
// It takes the current role's default privileges away and puts them back, unseen by any other transaction.
//
// Changes that work makes to default privileges stay, unless they repeat the taking away: a statement that
// brings them nearer to the built-in ones finds nothing to do, and must be run outside.
func WithoutDefaultPrivileges(ctx context.Context, tx pgx.Tx, work func() error) error {
	departures, err := pg.Collect(ctx, tx, pgx.RowToStructByPos[departure], departuresSQL)
	if err != nil {
		return fmt.Errorf("read default privileges: %w", err)
	}
	if len(departures) == 0 {
		return work()
	}
	if _, err := tx.Exec(ctx, lockDefaultsSQL); err != nil {
		return err
	}
	// The last holder of the lock may have changed them.
	if departures, err = pg.Collect(ctx, tx, pgx.RowToStructByPos[departure], departuresSQL); err != nil {
		return fmt.Errorf("read default privileges: %w", err)
	}
	if err := setDepartures(ctx, tx, departures, false); err != nil {
		return err
	}
	err = work()
	if err != nil && (tx.Conn().PgConn().TxStatus() != 'T' || ctx.Err() != nil) {
		return err
	}
	return errors.Join(err, setDepartures(ctx, tx, departures, true))
}

// setDepartures puts departures in force, or undoes them.
func setDepartures(ctx context.Context, tx pgx.Tx, departures []departure, inForce bool) error {
	var (
		oid  uint32
		name string
		oids []uint32
	)
	for _, d := range departures {
		oids = append(oids, d.Schema)
	}
	// Work may have renamed or dropped a schema.
	places := map[uint32]string{0: ""}
	rows, _ := tx.Query(ctx, "SELECT oid, nspname FROM pg_catalog.pg_namespace WHERE oid = ANY ($1)", oids)
	_, err := pgx.ForEachRow(rows, []any{&oid, &name}, func() error {
		places[oid] = " IN SCHEMA " + pg.Ident(name)
		return nil
	})
	if err != nil {
		return err
	}
	var revokes, grants strings.Builder
	for _, d := range departures {
		place, exists := places[d.Schema]
		switch {
		case !exists:
		case d.Added != inForce:
			fmt.Fprintf(&revokes, "ALTER DEFAULT PRIVILEGES%s REVOKE %s ON %s FROM %s;", place, d.Privilege, d.Objects, d.Grantee)
		case d.Grantable:
			fmt.Fprintf(&grants, "ALTER DEFAULT PRIVILEGES%s GRANT %s ON %s TO %s WITH GRANT OPTION;", place, d.Privilege, d.Objects, d.Grantee)
		default:
			fmt.Fprintf(&grants, "ALTER DEFAULT PRIVILEGES%s GRANT %s ON %s TO %s;", place, d.Privilege, d.Objects, d.Grantee)
		}
	}
	if err := pg.Script(ctx, tx.Conn(), revokes.String()+grants.String()); err != nil {
		return fmt.Errorf("set default privileges aside: %w", err)
	}
	return nil
}
