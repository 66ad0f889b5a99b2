package setup

import (
	"context"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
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
		c.block(object, "already exists on the source, and does not belong to this target",
			"choose another --name; or use it with --publication "+pg.Display(c.Publication)+
				"; or, if it is left over, "+onSource(catalog.DropPublicationsSQL([]string{c.Publication})))
	case c.source.standby:
		c.block(object, "cannot be created on a standby", "create it on the primary, and name it with --publication")
	case !c.source.mayCreate:
		c.block("role "+pg.Display(c.source.role), "may not create a publication on the source",
			onSource(c.source.grantCreate())+" or have the tables' owner create one, and name it with --publication")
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

func (c *checker) checkUnkept(context.Context) error {
	if c.Scope == nil {
		return nil
	}
	for _, rule := range c.Scope.Unkept {
		c.warn(rule, "is not created on the target, since the publication leaves out rows or columns that it relies on",
			"if the target needs it, publish the whole table")
	}
	return nil
}
