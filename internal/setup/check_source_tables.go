package setup

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

func (c *checker) checkSourceTables(context.Context) error {
	role := pg.Ident(c.source.role)
	var foreign []*catalog.Table
	for _, table := range c.Inventory.Tables {
		object := "table " + table.Name.String()
		if !table.Readable {
			c.block(object, "cannot be read on the source", onSource(grantSQL("SELECT", "TABLE", table.Name, role)))
		}
		if table.HidesRows {
			c.block(object, "has row-level security, which would hide rows from the copy", onSource("ALTER ROLE "+role+" BYPASSRLS"))
		}
		if !table.Owned {
			foreign = append(foreign, table.Table)
		}
		if table.Keyless {
			c.checkKeyless(table)
		} else if !table.Everything {
			c.warn(object, "has only some of its inserts, updates, deletes and truncates published, so the target may come to differ",
				"if that is not intended, "+onSource("ALTER PUBLICATION "+pg.Ident(c.Publication)+" SET (publish = 'insert, update, delete, truncate')"))
		}
	}
	if len(foreign) > 0 && c.OwnsPublication && !c.started() {
		names, owners := make([]string, len(foreign)), make([]string, len(foreign))
		for i, table := range foreign {
			names[i], owners[i] = table.Name.String(), table.Owner
		}
		slices.Sort(owners)
		c.block("role "+pg.Display(c.source.role), "cannot publish tables that it does not own: "+pg.Some(names),
			onSource("GRANT "+pg.Idents(slices.Compact(owners))+" TO "+role)+" or, and always if the owner is a superuser, have it run CREATE PUBLICATION ... FOR TABLE ..., and name it with --publication")
	}
	return nil
}

func grantSQL(privileges, kind string, name pg.Name, role string) string {
	return fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s; GRANT %s ON %s %s TO %s", pg.Ident(name.Schema), role, privileges, kind, name.Quoted(), role)
}

func (c *checker) checkKeyless(table *catalog.SentTable) {
	object := "table " + table.Name.String()
	fix := "add a primary key, or " + onSource("ALTER TABLE "+table.Name.Quoted()+" REPLICA IDENTITY FULL")
	if table.Partitioned {
		fix += " and the same for each of its partitions"
	}
	if slices.ContainsFunc(table.Columns, func(column catalog.Column) bool { return column.Virtual }) {
		fix = "give it a primary key as its replica identity: with a virtual generated column, REPLICA IDENTITY FULL will not do"
	}
	switch {
	case !table.Edits:
	case !c.OwnsPublication && len(table.Key) > 0:
		c.block(object, "has a generated column in its replica identity, which this source does not stream", fix)
	case !c.OwnsPublication:
		c.warn(object, "has no replica identity, so your publication makes UPDATE and DELETE on it fail", fix)
	case c.AllowKeyless || c.started():
		c.warn(object, "has no replica identity, so only its inserts and truncates are streamed", fix)
	default:
		c.block(object, "has no replica identity, so publishing it would make the application's UPDATE and DELETE fail",
			fix+" or, if it is only ever inserted into, use --keyless inserts")
	}
}
