package setup

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// rowFiltersSince is the version whose publications have row filters.
const rowFiltersSince = 15

// checkFilter judges a filter that is new. One that is in use has followed every rename, which its texts have not.
func (c *checker) checkFilter(ctx context.Context) error {
	if c.Filter.Empty() || (c.started() && !c.Reselect) {
		return nil
	}
	switch {
	case len(c.Where) == 0 || c.Once:
	case !c.OwnsPublication:
		c.block("--where", "cannot be put into a publication of yours", "give the table its WHERE in that publication, or leave out --publication")
		return nil
	case pg.Major(c.Source) < rowFiltersSince:
		c.block("--where", "needs PostgreSQL 15 or later on the source, whose publications can filter rows", "replicate the whole table, or copy once with `pgratchet clone`")
		return nil
	}
	var narrowings []catalog.Narrowing
	for oid, table := range c.Inventory.SourceTables {
		if c.Inventory.Selects(table) {
			narrowings = append(narrowings, c.Inventory.Narrowings[oid])
		}
	}
	c.Blockers = append(c.Blockers, c.added().Filter().Unmatched(narrowings)...)
	for _, table := range c.Inventory.Tables {
		if err := c.checkNarrowed(ctx, table); err != nil {
			return err
		}
	}
	return c.checkUnfiltered(ctx)
}

// checkUnfiltered warns of large objects, which belong to no row.
func (c *checker) checkUnfiltered(ctx context.Context) error {
	present, err := catalog.HasLargeObjects(ctx, c.Source)
	if present && !c.exclusions.Names(schema.KindLargeObject, pg.Name{}) {
		c.warn("the filter", "does not hold for large objects, so those that the rows and columns left out refer to are copied too",
			"to leave them all behind, add --exclude-object 'large object *'")
	}
	return err
}

func (c *checker) checkNarrowed(ctx context.Context, table *catalog.SentTable) error {
	object, judge := "table "+table.Name.String(), c.Inventory.ObjectToStream
	if c.Once {
		judge = c.Inventory.ObjectToCopy
	}
	objection, err := judge(ctx, c.Source, table)
	if objection.Cause != "" {
		c.block(object, "cannot be filtered: "+objection.Cause, objection.Fix)
		return nil
	}
	if err != nil || c.Once || table.Narrowing.Condition == "" {
		return err
	}
	if columns := slices.Sorted(maps.Keys(table.Narrowing.Spelt)); len(columns) > 0 {
		c.warn(object, "has its rows filtered in the publication, so the source refuses to retype or drop "+pg.List(columns, pg.Display),
			"before such a change, leave the table out with `pgratchet run --reselect`")
	}
	err = catalog.TryPublishing(ctx, c.Source, table)
	excused := []string{pgerrcode.InsufficientPrivilege, pgerrcode.DuplicateObject}
	switch code := problem.Code(err); {
	case code == "":
		return err
	case !problem.Transient(err) && !slices.Contains(excused, code):
		c.block(object, "cannot be published with its condition: "+err.Error(),
			"use only its columns, constants, and immutable built-in functions, operators and types; now() and subqueries will not do")
	}
	return nil
}
