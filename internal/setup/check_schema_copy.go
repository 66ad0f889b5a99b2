package setup

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
)

func (c *checker) checkSchemaCopy(ctx context.Context) (err error) {
	if !c.CreateSchema {
		return nil
	}
	c.Tools, err = dump.FindTools(ctx, c.PGBin, pg.Major(c.Source), pg.Major(c.Target))
	if missing, ok := errors.AsType[*problem.Problem](err); ok {
		c.Blockers = append(c.Blockers, missing)
	}
	if c.Scope, err = dump.NewScope(ctx, c.Source, c.Inventory, c.OwnsPublication); err != nil {
		return err
	}
	if err := c.checkRoles(ctx); err != nil {
		return err
	}
	return c.checkExtensions(ctx)
}

// roleUse is one mention of a role in the source's schema.
type roleUse struct {
	Class, OID uint32
	Role       string
	// Kind is o for an owner, a for a grantee and r for a policy's role.
	Kind     string
	InPublic bool
}

// The bootstrap superuser is not in pg_shdepend, so owners are read from their objects.
const roleUsesSQL = `
SELECT o.class, o.oid, pg_get_userbyid(o.owner), 'o', n.nspname = 'public' FROM (
	SELECT tableoid, oid, relowner, relnamespace FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S', 'f')
	UNION ALL SELECT tableoid, oid, proowner, pronamespace FROM pg_proc
	UNION ALL SELECT tableoid, oid, typowner, typnamespace FROM pg_type WHERE typtype IN ('d', 'e', 'r')
	UNION ALL SELECT tableoid, oid, nspowner, oid FROM pg_namespace WHERE nspname <> 'public'
) AS o(class, oid, owner, namespace) JOIN pg_namespace n ON n.oid = o.namespace
WHERE n.nspname NOT IN ('information_schema', 'pgratchet') AND n.nspname !~ '^pg_'
	AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.class AND objid = o.oid AND deptype = 'e')
UNION ALL
SELECT classid, objid, pg_get_userbyid(refobjid), deptype::text, false FROM pg_shdepend
WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND deptype IN ('a', 'r')
	AND classid <> 'pg_largeobject'::regclass AND NOT (classid = 'pg_namespace'::regclass AND objid = coalesce(to_regnamespace('public'), 0))`

func (c *checker) checkRoles(ctx context.Context) error {
	uses, err := pg.Collect(ctx, c.Source, pgx.RowToStructByPos[roleUse], roleUsesSQL)
	if err != nil {
		return err
	}
	ways, owners, inPublic := map[string]string{}, map[string]bool{}, map[string]bool{}
	for _, use := range uses {
		if c.Scope.Omitted[dump.Address{Class: use.Class, OID: use.OID}] {
			continue
		}
		inPublic[c.target.role] = inPublic[c.target.role] || use.InPublic
		switch {
		case use.Kind == "r":
			ways[use.Role] = ""
		case use.Kind == "o" && !c.NoOwner:
			ways[use.Role], owners[use.Role] = " or use --no-owner --no-acl", true
			inPublic[use.Role] = inPublic[use.Role] || use.InPublic
		case use.Kind == "a" && !c.NoACL && !owners[use.Role]:
			ways[use.Role] = " or use --no-acl"
		}
	}
	ways[c.target.role] = ""
	member := "USAGE"
	if pg.Major(c.Target) >= 16 {
		member = "SET"
	}
	for _, name := range slices.Sorted(maps.Keys(ways)) {
		var mayOwn, mayCreate bool
		err := c.Target.QueryRow(ctx, `SELECT pg_has_role(oid, 'USAGE') AND pg_has_role(oid, $2),
			coalesce(has_schema_privilege(oid, to_regnamespace('public'), 'CREATE'), true) FROM pg_catalog.pg_roles WHERE rolname = $1`,
			name, member).Scan(&mayOwn, &mayCreate)
		object, role := "role "+pg.Display(name), pg.Ident(name)
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			c.block(object, "is named in the source's schema and does not exist on the target", onTarget("CREATE ROLE "+role)+ways[name])
		case err != nil:
			return err
		case owners[name] && !mayOwn:
			c.block(object, "owns part of the schema, and the target's role may not create objects for it",
				onTarget("GRANT "+role+" TO "+pg.Ident(c.target.role))+" or, and always if that is a superuser, use --no-owner")
		case inPublic[name] && !mayCreate && !c.target.superuser:
			c.block(object, "may not create objects in schema public on the target", onTarget("GRANT CREATE ON SCHEMA public TO "+role))
		}
	}
	return nil
}

func (c *checker) checkExtensions(ctx context.Context) error {
	names, err := pg.Collect(ctx, c.Source, pgx.RowTo[string], "SELECT extname::text FROM pg_extension ORDER BY 1")
	if err != nil {
		return err
	}
	var (
		name               string
		available, trusted bool
	)
	rows, _ := c.Target.Query(ctx, `SELECT wanted, v.name IS NOT NULL, coalesce(v.trusted OR NOT v.superuser, false)
		FROM unnest($1::text[]) AS wanted LEFT JOIN pg_catalog.pg_available_extensions e ON e.name = wanted
		LEFT JOIN pg_catalog.pg_available_extension_versions v ON v.name = e.name AND v.version = e.default_version
		WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname = wanted)`, names)
	_, err = pgx.ForEachRow(rows, []any{&name, &available, &trusted}, func() error {
		create := onTarget("CREATE EXTENSION " + pg.Ident(name))
		if !available {
			c.block("extension "+pg.Display(name), "is used on the source and not available on the target", "install its package on the target's server, then "+create)
		} else if !trusted && !c.target.superuser {
			// A managed service may allow it all the same.
			c.warn("extension "+pg.Display(name), "usually takes a superuser to create", "as an administrator, "+create)
		}
		return nil
	})
	return err
}
