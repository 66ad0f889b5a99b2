package setup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/advice"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

func (c *checker) checkSourceTables(ctx context.Context) error {
	var foreign []*catalog.Table
	for _, table := range c.Inventory.Tables {
		object := "table " + table.Name.String()
		if !table.Readable {
			if err := c.blockUnreadable(ctx, "TABLE", table.Name, table.Owner); err != nil {
				return err
			}
		}
		if table.HidesRows {
			c.blockHiddenRows(pg.Source, object, "has row-level security, which would hide rows from the copy")
		}
		if !table.Owned && c.isNew(table.Table) {
			foreign = append(foreign, table.Table)
		}
		if table.Keyless {
			c.checkKeyless(table)
		} else if !table.Everything {
			c.warn(object, "has only some of its inserts, updates, deletes and truncates published, so the target may come to differ",
				"if that is not intended, "+onSource("ALTER PUBLICATION "+pg.Ident(c.Publication)+" SET (publish = 'insert, update, delete, truncate')"))
		}
	}
	if c.publishes() {
		c.checkOwners(foreign)
	}
	return nil
}

// blockUnreadable says nothing where the membership that publishing takes will do: a grant would have the target need our role.
func (c *checker) blockUnreadable(ctx context.Context, kind string, name pg.Name, owner string) error {
	object := strings.ToLower(kind) + " " + name.String()
	toBeJoined := c.publishes() && c.roles.Source.Grantable(owner) &&
		slices.ContainsFunc(c.Inventory.Tables, func(t *catalog.SentTable) bool { return t.Owner == owner && !t.Owned })
	if !toBeJoined {
		c.blockUntil(pg.Source, object, "cannot be read on the source", grantSQL("SELECT", kind, name, pg.Ident(c.source.role)), "")
		return nil
	}
	var usable bool
	err := c.Source.QueryRow(ctx, "SELECT has_schema_privilege($1::name, $2::text, 'USAGE') OR has_schema_privilege($2::text, 'USAGE')", owner, name.Schema).Scan(&usable)
	if err == nil && !usable {
		c.blockUntil(pg.Source, object, "cannot be read on the source", "GRANT USAGE ON SCHEMA "+pg.Ident(name.Schema)+" TO "+pg.Ident(c.source.role), "")
	}
	return err
}

// publishes reports whether the tables have yet to be put into a publication of ours.
func (c *checker) publishes() bool {
	return c.OwnsPublication && !c.Once && (!c.started() || c.Reselect)
}

func (c *checker) checkOwners(foreign []*catalog.Table) {
	byOwner := map[string][]string{}
	for _, table := range foreign {
		byOwner[table.Owner] = append(byOwner[table.Owner], table.Name.String())
	}
	const handOne = "have their owner run CREATE PUBLICATION ... FOR TABLE ..., and name it with --publication; or leave them out with --exclude"
	for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
		object, cause := "role "+pg.Display(c.source.role), "cannot publish tables that it does not own: "+pg.Some(byOwner[owner])
		if c.roles.Source.Grantable(owner) {
			c.blockUntil(pg.Source, object, cause, advice.Membership(pg.Major(c.Source), owner, c.source.role), "or "+handOne)
		} else {
			c.block(object, cause, "they belong to "+pg.Display(owner)+", a superuser or the service's own role, so "+handOne)
		}
	}
}

func grantSQL(privileges, kind string, name pg.Name, role string) string {
	return fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s; GRANT %s ON %s %s TO %s", pg.Ident(name.Schema), role, privileges, kind, name.Quoted(), role)
}

func (c *checker) checkKeyless(table *catalog.SentTable) {
	object, major := "table "+table.Name.String(), pg.Major(c.Source)
	var statements []string
	for _, keyless := range c.Inventory.Unidentified(table.Table, major) {
		statements = append(statements, catalog.IdentitySQL(keyless, major))
	}
	finding := func(cause, otherwise string) *problem.Problem {
		if slices.Contains(statements, "") {
			return &problem.Problem{Object: object, Cause: cause, Fix: catalog.NeedsKey + otherwise}
		}
		return advice.Scripted(pg.Source, object, cause, strings.Join(statements, "; "), "or add a primary key"+otherwise)
	}
	switch {
	case !table.Edits:
	case !c.OwnsPublication && len(table.Key) > 0:
		c.Blockers = append(c.Blockers, finding("has a generated column in its replica identity, which this source does not stream", ""))
	case !c.OwnsPublication:
		c.Warnings = append(c.Warnings, finding("has no replica identity, so your publication makes UPDATE and DELETE on it fail", ""))
	case c.AllowKeyless || !c.isNew(table.Table):
		chosen := finding("has no replica identity, so only its inserts and truncates are streamed", "")
		c.warn(chosen.Object, chosen.Cause, chosen.Fix)
	default:
		c.Blockers = append(c.Blockers, finding("has no replica identity, so publishing it would make the application's UPDATE and DELETE fail",
			"; or, if it is only ever inserted into, use --keyless inserts"))
	}
}
