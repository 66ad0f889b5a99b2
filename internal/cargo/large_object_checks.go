package cargo

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

const unreadableSQL = `SELECT oid::text FROM pg_largeobject_metadata
	WHERE oid = ANY ($1) AND NOT current_setting('is_superuser')::boolean AND NOT current_setting('lo_compat_privileges')::boolean AND NOT EXISTS (
		SELECT FROM aclexplode(coalesce(lomacl, acldefault('L', lomowner)))
		WHERE privilege_type = 'SELECT' AND CASE grantee WHEN 0 THEN true ELSE pg_has_role(grantee, 'USAGE') END)`

// neededRole is one that a large object names. With Acts, the target's role has to act as it.
type neededRole struct {
	Name   string
	Acts   bool
	Object uint32
}

// neededRolesSQL takes whether owners and grants are kept.
const neededRolesSQL = `SELECT pg_get_userbyid(role)::text, bool_or(acts), min(oid::bigint)::oid FROM pg_largeobject_metadata, LATERAL (
		SELECT lomowner, true WHERE $1
		UNION ALL SELECT grantor, true FROM aclexplode(lomacl) WHERE $1 AND $2
		UNION ALL SELECT grantee, false FROM aclexplode(lomacl) WHERE $2 AND grantee NOT IN (0, lomowner)
	) AS named(role, acts) GROUP BY role ORDER BY 1`

func (l *largeObjects) check(ctx context.Context) ([]*problem.Problem, error) {
	s, err := l.takeStock(ctx)
	if err != nil || l.count == 0 {
		return nil, err
	}
	blockers, err := l.checkRoles(ctx)
	if err != nil {
		return nil, err
	}
	unreadable, err := pg.Collect(ctx, l.SourceConn, pgx.RowTo[string], unreadableSQL, slices.Concat(s.onlySource, s.both))
	if len(unreadable) > 0 || err != nil {
		return append(blockers, &problem.Problem{
			Object: "large object " + pg.Some(unreadable), Cause: "cannot be read on the source",
			Fix: "make the source's role a member of the large objects' owner, or leave them behind with --exclude-object 'large object *'",
		}), err
	}
	taken, err := l.checkTaken(ctx, s)
	if taken != nil {
		blockers = append(blockers, taken)
	}
	return blockers, err
}

func (l *largeObjects) checkRoles(ctx context.Context) (blockers []*problem.Problem, err error) {
	if l.rolesToCome {
		return nil, nil
	}
	roles, err := pg.Collect(ctx, l.SourceConn, pgx.RowToStructByPos[neededRole], neededRolesSQL, !l.Sub.NoOwner, !l.Sub.NoACL)
	if err != nil {
		return nil, err
	}
	for _, role := range roles {
		var (
			member *bool
			me     string
		)
		err := l.TargetConn.QueryRow(ctx, "SELECT (SELECT pg_has_role(oid, 'USAGE') FROM pg_catalog.pg_roles WHERE rolname = $1), current_user::text", role.Name).Scan(&member, &me)
		object := fmt.Sprintf("role %s, which large object %d names,", pg.Display(role.Name), role.Object)
		switch {
		case err != nil:
			return nil, err
		case member == nil:
			blockers = append(blockers, &problem.Problem{Object: object, Cause: "does not exist on the target", Fix: "on the target: CREATE ROLE " + pg.Ident(role.Name) + ";"})
		case role.Acts && !*member:
			blockers = append(blockers, &problem.Problem{
				Object: object, Cause: "is not one that the target's role is a member of", Fix: fmt.Sprintf("on the target: GRANT %s TO %s;", pg.Ident(role.Name), pg.Ident(me)),
			})
		}
	}
	return blockers, nil
}

// checkTaken refuses an object whose OID the target uses for something else.
func (l *largeObjects) checkTaken(ctx context.Context, s stock) (*problem.Problem, error) {
	if l.Renews {
		return nil, nil
	}
	foreign := slices.DeleteFunc(slices.Clone(s.both), l.isOurs)
	taken, err := l.differing(ctx, foreign, "SELECT m.oid, "+contentSQL+amongSQL)
	if len(taken) == 0 {
		return nil, err
	}
	cause := "exists on the target with other contents"
	if len(taken) > 1 {
		cause += fmt.Sprintf(", as do %d more", len(taken)-1)
	}
	return &problem.Problem{
		Object: fmt.Sprintf("large object %d", taken[0]), Cause: cause,
		Fix: fmt.Sprintf("if it can go, run on the target: SELECT lo_unlink(%d);", taken[0]),
	}, nil
}
