package setup

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/service"
)

func (c *checker) checkTargetTables(ctx context.Context) error {
	store := c.Link.Store
	if c.Once {
		// To a clone, every subscription is another.
		store.Name = ""
	}
	taken, err := store.Objects().TablesOfOthers(ctx, c.Target)
	if err != nil {
		return err
	}
	for _, source := range c.Inventory.Tables {
		object, target := "table "+source.Name.String(), c.Inventory.TargetTables[source.Name]
		if target != nil {
			c.checkColumns(source, target)
		}
		hidden := (target != nil && target.HidesRows) || (target == nil && c.CreateSchema && source.ForcesRowSecurity && !c.target.bypassesRLS)
		switch {
		case taken[source.Name] != "":
			c.blockTaken(source.Name, taken[source.Name])
		case hidden:
			c.blockHiddenRows(pg.Target, object, "has row-level security on the target, which would hide rows from apply")
		case target == nil && (!c.CreateSchema || c.NoCopy):
			c.Blockers = append(c.Blockers, catalog.MissingTable(source.Name))
		case target == nil && source.ReactsToReplicas && !c.Once:
			c.warn(object, "has a trigger or rule that is enabled for replicas, so it will fire on the target as well",
				"if its effects are replicated too, once it exists, "+onTarget("ALTER TABLE "+source.Name.Quoted()+" ENABLE TRIGGER <name>"))
		case target == nil:
		case !target.Readable || !target.Writable:
			c.blockUnwritable(object, target)
		default:
			if err := c.checkEmpty(ctx, target); err != nil {
				return err
			}
		}
	}
	if len(c.filled) > 0 {
		c.Blockers = append(c.Blockers, filledTarget(c.filled))
	}
	return nil
}

func (c *checker) blockTaken(table pg.Name, by string) {
	c.block("table "+table.String(), "is already replicated into this target by subscription "+by, "leave it out with --exclude, or `pgratchet drop` that subscription")
}

func (c *checker) blockUnwritable(object string, target *catalog.Table) {
	const cause = "cannot be written on the target"
	if service.OwnsRole(target.Owner) {
		c.block(object, cause+", where it is the service's own", "leave it out with --exclude "+shellQuoted(schema.PatternFor(pg.Name{Name: target.Name.Schema})+".*"))
		return
	}
	c.blockUntil(pg.Target, object, cause, grantSQL("SELECT, INSERT, UPDATE, DELETE, TRUNCATE", "TABLE", target.Name, pg.Ident(c.target.role)), "")
}

func (c *checker) checkEmpty(ctx context.Context, target *catalog.Table) error {
	if c.started() || c.KeepRows {
		return nil
	}
	holds, err := rowcopy.HoldsRows(ctx, c.Target, target)
	if holds && c.Once {
		c.filled = append(c.filled, target.Name.String())
	} else if holds {
		c.Blockers = append(c.Blockers, rowcopy.NotEmpty(target))
	}
	return err
}

func (c *checker) checkColumns(source *catalog.SentTable, target *catalog.Table) {
	object, alter := "table "+target.Name.String(), "ALTER TABLE "+target.Name.Quoted()
	for _, name := range source.Sent {
		from, to := source.Column(name), target.Column(name)
		column := alter + " ALTER COLUMN " + pg.Ident(name)
		switch {
		case to == nil && c.WayBack:
			c.warn(object, "has column "+pg.Display(name)+" only on the new database", "the way back adds it to the old one when it starts; to do without, drop it first")
		case to == nil:
			missing := catalog.MissingColumn(target.Name, name, from.Type)
			c.blockUntil(pg.Target, missing.Object, missing.Cause, alter+" ADD COLUMN "+pg.Ident(name)+" "+from.Type, "")
		case to.Generated && !from.Generated:
			c.warn(object, "generates column "+pg.Display(name)+" on the target, so the source's values are dropped", onTarget(column+" DROP EXPRESSION"))
		case catalog.MayLose(from, to):
			c.warn(object, fmt.Sprintf("has column %s as %s on the source and %s on the target, which loses information; "+
				"`verify` and `cutover` count each value that it changes as a difference", pg.Display(name), from.Type, to.Type), onTarget(column+" TYPE "+from.Type))
		// Only built-in types print alike on any search path.
		case !from.HasBaseOf(to) || (from.Type != to.Type && from.TypeOID == to.TypeOID && from.TypeOID < pg.FirstUserOID):
			c.warn(object, fmt.Sprintf("has column %s as %s on the source and %s on the target; "+
				"a value is stored and compared as that type reads it, and one that it refuses stops replication",
				pg.Display(name), from.Type, to.Type), "if that is not intended, "+onTarget(column+" TYPE "+from.Type))
		case from.Collation != to.Collation:
			c.warn(object, fmt.Sprintf("has column %s with the collation %s on the source and %s on the target", pg.Display(name), from.Collation, to.Collation),
				"if that is not intended, "+onTarget(column+" TYPE "+from.Type+" COLLATE "+pg.Ident(from.Collation)))
		}
	}
	for _, to := range target.Columns {
		if to.Generated || slices.Contains(source.Sent, to.Name) {
			continue
		}
		if from := source.Column(to.Name); from != nil && from.Generated && c.OwnsPublication {
			c.block(object, "has column "+pg.Display(to.Name)+" generated on the source, which does not stream it, and not on the target",
				"drop the column on the target and add it again with the source's GENERATED ALWAYS AS (...)")
		} else if to.NotNull && !to.HasDefault {
			c.block(object, "has a NOT NULL column "+pg.Display(to.Name)+" on the target that the source does not fill",
				"give it a default, or "+onTarget(alter+" ALTER COLUMN "+pg.Ident(to.Name)+" DROP NOT NULL"))
		}
	}
	if len(source.Key) > 0 && source.Edits && !c.Once && !c.CreateSchema && c.Stored == nil && target.IndexWithin(source.Key) == nil {
		c.warn(object, "has no index on its key on the target, so each update and delete will scan it",
			onTarget(fmt.Sprintf("CREATE INDEX ON %s (%s)", target.Name.Quoted(), pg.Idents(source.Key))))
	}
	if target.Unlogged && !c.Once {
		c.blockUntil(pg.Target, object, "is unlogged on the target, so a crash there would empty it unnoticed", alter+" SET LOGGED", "")
	}
}
