package setup

import (
	"context"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

func (c *checker) checkPublication(ctx context.Context) error {
	exists, err := catalog.PublicationExists(ctx, c.Source, c.Publication)
	if err != nil {
		return err
	}
	c.OwnsPublication = !exists || !c.NamedPublication
	if c.Stored != nil {
		c.OwnsPublication = c.Stored.OwnsPublications
	}
	object := "publication " + pg.Display(c.Publication)
	switch {
	case c.started() && !exists && c.OwnsPublication:
		c.block(object, "no longer exists on the source", "run with --on-slot-lost recover, which creates it again and repairs every table")
	case c.started() && !exists:
		c.Blockers = append(c.Blockers, catalog.MissingPublication(c.Publication))
	case c.started() || !c.OwnsPublication:
	case exists && c.Stored == nil:
		fix := "choose another --name; or use it with --publication " + pg.Display(c.Publication)
		if !c.slotTaken {
			fix += "; or, if nothing subscribes to it, " + onSource(catalog.DropPublicationsSQL([]string{c.Publication}))
		}
		c.block(object, "already exists on the source, and does not belong to this target", fix)
	case c.source.standby:
		c.block(object, "cannot be created on a standby", "create it on the primary, and name it with --publication")
	case !c.source.mayCreate:
		c.blockUntil(pg.Source, "role "+pg.Display(c.source.role), "may not create a publication on the source", c.source.grantCreate(), orHandOne)
	case c.Rehearse && !exists:
		if err := c.tryPublication(ctx, object); err != nil {
			return err
		}
	}
	if c.Stored != nil || !c.OwnsPublication || exists {
		return nil
	}
	if c.NoCopy && !c.OwnsSlot {
		c.warn(object, "will be newer than slot "+c.Slot+", so the run stops if the source has changed a row since the stream's start",
			"name a publication that is older than the slot with --publication, or use --copy reconcile")
	}
	companion := catalog.InsertsPublication(c.Publication)
	exists, err = catalog.PublicationExists(ctx, c.Source, companion)
	if exists {
		c.block("publication "+pg.Display(companion), "already exists on the source, and does not belong to this target", "choose another --name")
	}
	return err
}

const orHandOne = "or have the tables' owner create one, and name it with --publication"

// tryPublication gives it no table, and so locks none.
func (c *checker) tryPublication(ctx context.Context, object string) error {
	err := pg.RolledBack(ctx, c.Source, func(pgx.Tx) error {
		return pg.QuietScript(ctx, c.Source, pg.LocalYieldingSQL+catalog.CreatePublicationSQL(c.Publication, nil, false, pg.Major(c.Source)))
	})
	switch {
	case problem.Code(err) == "":
		return err
	case !problem.Transient(err) && problem.Code(err) != pgerrcode.DuplicateObject:
		c.block(object, "cannot be created on the source: "+err.Error(), "remove the cause, "+orHandOne)
	}
	return nil
}

func (c *checker) checkUnkept(context.Context) error {
	if c.Scope == nil {
		return nil
	}
	for _, rule := range c.Scope.Unkept {
		c.warn(rule, "is not created on the target, since rows or columns that it relies on stay behind", "if the target needs it, take the whole table")
	}
	return nil
}
