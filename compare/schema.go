package compare

import (
	"context"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/drift"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
)

// findTools checks PGBin even if the schema is left for a later call, so that a mistake shows before the rows are read.
func (c *comparison) findTools(ctx context.Context) (err error) {
	if c.NoSchema && c.PGBin == "" {
		return nil
	}
	c.tools, err = drift.FindTools(ctx, c.PGBin, c.source.conn, c.target.conn)
	return err
}

func (c *comparison) compareSchema(ctx context.Context, chosen *choice, report *Report) error {
	found, err := drift.Find(ctx, drift.Request{
		Source:    drift.Side{Endpoint: c.source.endpoint, Conn: c.source.conn},
		Target:    drift.Side{Endpoint: c.target.endpoint, Conn: c.target.conn},
		Inventory: chosen.Inventory, AllSelected: c.Only == nil && len(c.Publications) == 0,
		Publications: c.Publications, Exclusions: c.exclusions, Schemas: c.schemas(), Strict: c.Strict,
		Options: dump.Options{Tools: c.tools, NoOwner: c.NoOwner, NoACL: c.NoACL},
	})
	report.Uncompared = found.Uncompared
	report.Schema = convert(found.Drift, func(d drift.Drift) Drift {
		return Drift{Kind: d.Kind, Object: d.Object, Difference: Outcome(d.Difference), SQL: d.SQL, Reason: d.Reason, Fix: d.Fix}
	})
	if err != nil {
		return err
	}
	return c.nameLargeObjects(ctx, report)
}

// nameLargeObjects passes over a subscription's, which only its cutover brings.
func (c *comparison) nameLargeObjects(ctx context.Context, report *Report) error {
	if len(c.Publications) > 0 || c.Only != nil || c.SourceSchema != "" || c.exclusions.Names(schema.KindLargeObject, pg.Name{}) {
		return nil
	}
	present, err := catalog.HasLargeObjects(ctx, c.source.conn)
	if present {
		report.Uncompared = append(report.Uncompared, "large objects")
	}
	return err
}
