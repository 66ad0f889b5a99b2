package setup

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/catalogs"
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
	exclusions, err := schema.ParseExclusions(c.ExcludeObjects)
	if err != nil {
		return err
	}
	found, err := c.readSchema(ctx, dump.Options{Tools: c.Tools, NoOwner: c.NoOwner, NoACL: c.NoACL, Exclusions: exclusions})
	if err != nil {
		return err
	}
	if err := c.checkRoles(ctx, c.Scope.Objects(schema.NewModel(found), exclusions)); err != nil {
		return err
	}
	return c.checkExtensions(ctx, exclusions)
}

// readSchema waits for no lock. Where pg_dump is missing or may not read a table, the catalogs still give the other findings.
func (c *checker) readSchema(ctx context.Context, options dump.Options) (*schema.Dump, error) {
	if options.Tools == "" {
		return catalogs.Read(ctx, c.Source, options)
	}
	const unchecked = "some owners and grants were not checked, since a table is locked or keeps changing"
	found, err := c.OpenReader(options).ReadWithin(ctx, c.Source, c.Scope)
	if pg.Yielded(err) {
		c.warn("the source", unchecked, "check again later")
		return &schema.Dump{}, nil
	}
	if err != nil || len(found.Unread) == 0 {
		return found, err
	}
	for _, reason := range found.Unread {
		if !pg.Yielded(reason) {
			return catalogs.Read(ctx, c.Source, options)
		}
	}
	c.warn("the source", unchecked, "check again later")
	return found, nil
}

func (c *checker) checkExtensions(ctx context.Context, exclusions schema.Exclusions) error {
	extensions, err := pg.Collect(ctx, c.Source, pgx.RowToStructByPos[pg.Name],
		"SELECT nspname::text, extname::text FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace ORDER BY 2")
	if err != nil {
		return err
	}
	var names []string
	for _, extension := range extensions {
		if !exclusions.Names(schema.KindExtension, pg.Name{Name: extension.Name}) && !exclusions.Names(schema.KindSchema, pg.Name{Name: extension.Schema}) {
			names = append(names, extension.Name)
		}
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
			c.block("extension "+pg.Display(name), "is used on the source and not available on the target",
				"install its package on the target's server, then "+create+" or leave it out with --exclude-object "+pg.Literal("extension "+pg.Display(name)))
		} else if !trusted && !c.target.superuser {
			// A managed service may allow it all the same.
			c.warn("extension "+pg.Display(name), "usually takes a superuser to create", "as an administrator, "+create)
		}
		return nil
	})
	return err
}
