package setup

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/advice"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/roles"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/service"
)

// roleNeed is what the source's database asks of one role on the target.
type roleNeed struct {
	// owns says that tables need what it owns, and acts that the target's role has to act as it for anything at all.
	owns, acts, createsInPublic bool
	// inPolicy says that no option does without it.
	inPolicy bool
	// late says that only the cutover needs it.
	late bool
}

// wayAround names the options that leave the role out.
func (n roleNeed) wayAround(name string) string {
	leave := "leave out its ownerships and grants with " + excludeFlag("role "+schema.PatternFor(pg.Name{Name: name}))
	switch {
	case n.inPolicy:
		return "leave out the policies that name it with --exclude-object 'policy TABLE.NAME'"
	case n.owns:
		return leave + ", or everyone's with --no-owner --no-acl"
	}
	return leave + ", or everyone's with --no-acl"
}

// ownersNeeded are the catalogs of what tables can need. Any other owner that cannot be given is left as drift.
var ownersNeeded = []uint32{schema.PGClass, schema.PGType, schema.PGProc, schema.PGNamespace}

type roleNeeds map[string]*roleNeed

func (needs roleNeeds) of(role string) *roleNeed {
	if needs[role] == nil {
		needs[role] = &roleNeed{}
	}
	return needs[role]
}

func (c *checker) roleNeeds() roleNeeds {
	needs := roleNeeds{}
	for _, o := range c.Scope.Objects(c.read, c.exclusions) {
		needed, inPublic := slices.Contains(ownersNeeded, o.Entry.Address.Class), o.Key.Schema == schema.PublicSchema.Name
		switch {
		case o.Kind == schema.KindOwner && (o.Key.Top() == schema.PublicSchema || o.Key.Class == schema.KindDatabase):
		case o.Whole == nil && needed && inPublic:
			needs.of(c.target.role).createsInPublic = true
		case o.Kind == schema.KindOwner:
			owner := needs.of(o.Entry.Owner)
			owner.acts, owner.owns, owner.createsInPublic = true, owner.owns || needed, owner.createsInPublic || (needed && inPublic)
		default:
			for _, role := range slices.DeleteFunc(o.Roles(), func(role string) bool { return c.servesOnlySource(o, role) }) {
				need := needs.of(role)
				need.inPolicy = need.inPolicy || o.Kind == schema.KindPolicy
				need.acts = need.acts || (o.Grant != nil && (role == o.Grant.Grantor || role == o.Grant.For))
			}
		}
	}
	return needs
}

// servesOnlySource holds where the comparison does not ask for a role either.
func (c *checker) servesOnlySource(o *schema.Object, role string) bool {
	if o.Key.Class == schema.KindDatabase {
		return c.read.Database.Dispensable(role) || c.NoOwner || c.NoACL
	}
	return o.Key.Top() == schema.PublicSchema && o.Grant != nil && o.Grant.Revokes
}

// largeObjectRolesSQL takes whether owners and grants are kept.
const largeObjectRolesSQL = `SELECT pg_get_userbyid(refobjid)::text, bool_or(deptype = 'o') FROM pg_shdepend
	WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND classid = 'pg_largeobject'::regclass
		AND CASE deptype WHEN 'o' THEN $1::boolean ELSE $2::boolean END GROUP BY refobjid`

func (c *checker) addLargeObjectRoles(ctx context.Context, needs roleNeeds) error {
	if c.exclusions.Names(schema.KindLargeObject, pg.Name{}) {
		return nil
	}
	var (
		name string
		owns bool
	)
	rows, _ := c.Source.Query(ctx, largeObjectRolesSQL, !c.NoOwner, !c.NoACL)
	_, err := pgx.ForEachRow(rows, []any{&name, &owns}, func() error {
		late := needs[name] == nil && !c.Once
		needs.of(name).acts, needs.of(name).late = needs.of(name).acts || owns, late
		return nil
	})
	return err
}

// checkRoles judges the target as it is once the roles have been made, if they are to be.
func (c *checker) checkRoles(ctx context.Context) error {
	needs := roleNeeds{}
	if c.read != nil {
		needs = c.roleNeeds()
	}
	if err := c.addLargeObjectRoles(ctx, needs); err != nil {
		return err
	}
	return pg.RolledBack(ctx, c.Target, func(tx pgx.Tx) (err error) {
		sides, maker := c.roles, c.roleMaker()
		if c.Roles && !c.target.standby {
			if err := maker.Make(ctx, tx); err != nil {
				return err
			}
			if c.Rehearse {
				c.Warnings = append(c.Warnings, maker.Unmet...)
			}
			if sides.Target, err = roles.Read(ctx, c.Target); err != nil {
				return err
			}
		}
		for _, name := range slices.Sorted(maps.Keys(needs)) {
			if err := c.checkRole(ctx, sides, name, needs[name]); err != nil {
				return err
			}
		}
		if c.read != nil && c.read.Database != nil {
			c.Scope.GivesDatabase = c.givesDatabase(sides, c.read.Database.Owner)
		}
		if c.Rehearse && (!c.NoOwner || !c.NoACL) {
			absent := slices.DeleteFunc(slices.Collect(maps.Keys(needs)), func(name string) bool { return sides.Target.Roles[name] != nil })
			c.Warnings = append(c.Warnings, sides.Differences(append(absent, maker.Made...))...)
		}
		return nil
	})
}

// givesDatabase is false for a superuser, and for one source of several: neither is more entitled to the target than whoever has it.
func (c *checker) givesDatabase(sides roles.Sides, owner string) bool {
	exists := sides.Target.Roles[owner] != nil || c.owners[owner]
	return exists && sides.Source.Grantable(owner) && len(c.Inventory.OnlyOnTarget()) == 0
}

func (c *checker) roleMaker() *roles.Maker {
	return &roles.Maker{Source: c.roles.Source, Excluded: c.exclusions.Role, Rehearsal: true}
}

func (c *checker) checkRole(ctx context.Context, sides roles.Sides, name string, need *roleNeed) error {
	var mayAct, mayCreate, mayLend bool
	member := "USAGE"
	if pg.Major(c.Target) >= 16 {
		member = "SET"
	}
	err := c.Target.QueryRow(ctx, `SELECT coalesce(pg_has_role(r.oid, 'USAGE') AND pg_has_role(r.oid, $2), false),
			n.oid IS NULL OR has_schema_privilege(coalesce(r.rolname, 'public'), n.oid, 'CREATE'), coalesce(pg_has_role(n.nspowner, 'USAGE'), true)
		FROM (SELECT) AS one LEFT JOIN pg_catalog.pg_roles r ON r.rolname = $1 LEFT JOIN pg_catalog.pg_namespace n ON n.nspname = 'public'`,
		name, member).Scan(&mayAct, &mayCreate, &mayLend)
	if err != nil {
		return err
	}
	c.owners[name] = need.owns
	switch {
	case sides.Target.Roles[name] == nil:
		c.reportMissingRole(sides, name, need)
	case need.acts && !mayAct:
		c.reportForeignRole(sides, name, need)
	}
	// The schema's owner lends the privilege for as long as it takes to give the role an object there.
	barred := need.createsInPublic && !mayCreate && !c.target.superuser && (!mayLend || name == c.target.role)
	if barred && sides.Target.Grantable(name) {
		c.barred = true
		c.blockUntil(pg.Target, "role "+pg.Display(name), "may not create objects in schema public on the target", "GRANT CREATE ON SCHEMA public TO "+pg.Ident(name), "")
	}
	return nil
}

func (c *checker) reportMissingRole(sides roles.Sides, name string, need *roleNeed) {
	c.explained[name] = true
	const cause = "is named in the source's database and does not exist on the target"
	list := &c.Blockers
	if need.late {
		list = &c.Warnings
	}
	if service.OwnsRole(name) || strings.HasPrefix(name, "pg_") {
		*list = append(*list, &problem.Problem{
			Object: "role " + pg.Display(name), Cause: cause + "; it comes with the source's service or version", Fix: need.wayAround(name),
		})
		return
	}
	membership := ""
	if need.acts && !c.target.superuser {
		membership = advice.Membership(pg.Major(c.Target), name, c.target.role)
	}
	otherwise := "or have it made with --roles; or " + need.wayAround(name)
	if membership != "" {
		otherwise = c.takeBack(name) + otherwise
	}
	found := sides.Missing(name, cause, membership, otherwise)
	*list = append(*list, found[0])
	c.Warnings = append(c.Warnings, found[1:]...)
}

// reportForeignRole leaves to the rehearsal what only an administrator can do, and no table needs.
func (c *checker) reportForeignRole(sides roles.Sides, name string, need *roleNeed) {
	object, membership := "role "+pg.Display(name), advice.Membership(pg.Major(c.Target), name, c.target.role)
	const cause = "owns part of the schema, and the target's role may not create objects for it"
	switch grantable := sides.Target.Grantable(name); {
	case need.owns && grantable:
		c.blockUntil(pg.Target, object, cause, membership, c.takeBack(name)+"or "+need.wayAround(name))
	case need.owns:
		c.block(object, cause, "it is a superuser or the service's own role, so "+need.wayAround(name))
	case grantable:
		c.warnUntil(pg.Target, object, "has objects or grants of its own, which the target's role may not make for it", membership, c.takeBack(name)+"or "+need.wayAround(name))
	default:
		return
	}
	c.explained[name] = true
}

// takeBack is for a membership that the application, if it logs in as our role, would otherwise keep.
func (c *checker) takeBack(group string) string {
	if ours := c.roles.Source.Roles[c.target.role]; ours == nil || !ours.Acts || group == ours.Name {
		return ""
	}
	return "if the application uses role " + pg.Display(c.target.role) + ", revoke that membership after the cutover; "
}
