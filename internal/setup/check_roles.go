package setup

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/schema/sqltext"
)

// roleUse is one mention of a role in the source's schema.
type roleUse struct {
	Class, OID uint32
	Role       string
	// Kind is o for an owner, a for a grantee and r for a policy's role.
	Kind     string
	InPublic bool
	// Type, Schema and Path are as the server identifies the object. Extension is the one that it is a member of.
	Type, Schema string
	Path         []string
	Extension    string
}

// dumpKinds are pg_dump's words for those types of object that the server calls otherwise.
var dumpKinds = map[string]string{
	"foreign-data wrapper": "FOREIGN DATA WRAPPER", "language": "PROCEDURAL LANGUAGE",
}

// excluded reports whether the user has left out the object, or just its owner or its grants.
func (u roleUse) excluded(exclusions schema.Exclusions) bool {
	if len(u.Path) == 0 {
		return true
	}
	subject := &schema.Object{Kind: cmp.Or(dumpKinds[u.Type], strings.ToUpper(u.Type))}
	subject.Key = schema.Key{Class: subject.Kind, Schema: sqltext.Unquote(u.Schema), Name: u.Path[len(u.Path)-1]}
	switch subject.Kind {
	case schema.KindPolicy:
		subject.Key = schema.PartKey(schema.Key{Class: schema.KindTable, Schema: u.Path[0], Name: u.Path[1]}, subject.Kind, u.Path[2])
	case schema.KindType:
		subject.Key.Name = sqltext.Unquote(sqltext.Lex(u.Path[0]).From(2).String())
	}
	facet := &schema.Object{Key: subject.Key, Kind: map[string]string{"o": schema.KindOwner, "a": schema.KindGrant}[u.Kind], Whole: subject}
	ofExcluded := u.Extension != "" && exclusions.Names(schema.KindExtension, pg.Name{Name: u.Extension})
	return ofExcluded || exclusions.Excludes(subject) || (facet.Kind != "" && exclusions.Excludes(facet))
}

const roleUsesSQL = `
SELECT uses.*, coalesce(o.type, ''), coalesce(o.schema, ''), (pg_identify_object_as_address(class, oid, 0)).object_names,
	coalesce((SELECT extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid WHERE classid = class AND objid = uses.oid AND deptype = 'e'), '')
FROM (` + mentionsSQL + `) AS uses(class, oid), pg_identify_object(class, oid, 0) AS o`

// The bootstrap superuser is not in pg_shdepend, so owners are read from their objects.
const mentionsSQL = `
SELECT o.class, o.oid, pg_get_userbyid(o.owner), 'o', n.nspname = 'public' FROM (
	SELECT tableoid, oid, relowner, relnamespace FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S', 'f')
	UNION ALL SELECT tableoid, oid, proowner, pronamespace FROM pg_proc
	UNION ALL SELECT tableoid, oid, typowner, typnamespace FROM pg_type WHERE typtype IN ('d', 'e', 'r')
	UNION ALL SELECT tableoid, oid, nspowner, oid FROM pg_namespace WHERE nspname <> 'public'
) AS o(class, oid, owner, namespace) JOIN pg_namespace n ON n.oid = o.namespace
WHERE n.nspname NOT IN ('information_schema', 'pgratchet') AND n.nspname !~ '^pg_'
	AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.class AND objid = o.oid AND deptype IN ('e', 'i'))
UNION ALL
SELECT classid, objid, pg_get_userbyid(refobjid), deptype::text, false FROM pg_shdepend
WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND deptype IN ('a', 'r')
	AND classid <> 'pg_largeobject'::regclass AND NOT (classid = 'pg_namespace'::regclass AND objid = coalesce(to_regnamespace('public'), 0))`

func (c *checker) checkRoles(ctx context.Context, exclusions schema.Exclusions) error {
	uses, err := pg.Collect(ctx, c.Source, pgx.RowToStructByPos[roleUse], roleUsesSQL)
	if err != nil {
		return err
	}
	ways, owners, inPublic := map[string]string{}, map[string]bool{}, map[string]bool{}
	for _, use := range uses {
		if c.Scope.Omitted[dump.Address{Class: use.Class, OID: use.OID}] || use.excluded(exclusions) {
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
