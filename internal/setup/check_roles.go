package setup

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// roleNeed is what the source's schema asks of one role on the target.
type roleNeed struct {
	owns, createsInPublic bool
	// inPolicy says that no option does without it.
	inPolicy bool
}

// wayAround names the options that leave the role out.
func (n roleNeed) wayAround() string {
	switch {
	case n.inPolicy:
		return ""
	case n.owns:
		return " or use --no-owner --no-acl"
	}
	return " or use --no-acl"
}

// ownersNeeded are the catalogs of what tables can need. Any other owner that cannot be given is left as drift.
var ownersNeeded = []uint32{schema.PGClass, schema.PGType, schema.PGProc, schema.PGNamespace}

func (c *checker) roleNeeds(objects []*schema.Object) map[string]*roleNeed {
	needs := map[string]*roleNeed{}
	of := func(role string) *roleNeed {
		if needs[role] == nil {
			needs[role] = &roleNeed{}
		}
		return needs[role]
	}
	for _, o := range objects {
		needed, inPublic := slices.Contains(ownersNeeded, o.Entry.Address.Class), o.Key.Schema == schema.PublicSchema.Name
		switch {
		case o.Key.Top() == schema.PublicSchema:
		case o.Whole == nil && needed && inPublic:
			of(c.target.role).createsInPublic = true
		case o.Kind == schema.KindOwner && needed:
			owner := of(o.Entry.Owner)
			owner.owns, owner.createsInPublic = true, owner.createsInPublic || inPublic
		case o.Grant != nil:
			of(o.Grant.Grantee)
		case o.Kind == schema.KindPolicy:
			for _, role := range schema.PolicyRoles(o) {
				of(role).inPolicy = true
			}
		}
	}
	delete(needs, schema.Everyone)
	return needs
}

func (c *checker) checkRoles(ctx context.Context, objects []*schema.Object) error {
	member := "USAGE"
	if pg.Major(c.Target) >= 16 {
		member = "SET"
	}
	needs := c.roleNeeds(objects)
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		var mayOwn, mayCreate bool
		err := c.Target.QueryRow(ctx, `SELECT pg_has_role(oid, 'USAGE') AND pg_has_role(oid, $2),
			coalesce(has_schema_privilege(oid, to_regnamespace('public'), 'CREATE'), true) FROM pg_catalog.pg_roles WHERE rolname = $1`,
			name, member).Scan(&mayOwn, &mayCreate)
		need, object, role := needs[name], "role "+pg.Display(name), pg.Ident(name)
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			c.block(object, "is named in the source's schema and does not exist on the target", onTarget("CREATE ROLE "+role)+need.wayAround())
		case err != nil:
			return err
		case need.owns && !mayOwn:
			c.block(object, "owns part of the schema, and the target's role may not create objects for it",
				onTarget("GRANT "+role+" TO "+pg.Ident(c.target.role))+" or, and always if that is a superuser, use --no-owner")
		case need.createsInPublic && !mayCreate && !c.target.superuser:
			c.block(object, "may not create objects in schema public on the target", onTarget("GRANT CREATE ON SCHEMA public TO "+role))
		}
	}
	return nil
}
