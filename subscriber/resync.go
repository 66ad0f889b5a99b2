package subscriber

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/selection"
	"github.com/pgratchet/pgratchet/origin"
)

// Resync has the run copy the tables and sequences that match the patterns again, while the rest
// streams, and returns their names. It does not wait: Wait does. It needs only the target.
//
// A table is emptied on the target when its new copy begins. A sequence still only moves forward.
func Resync(ctx context.Context, config Config, patterns ...string) (names []string, err error) {
	c, err := newClient(config, sourceOptional)
	if err != nil {
		return nil, err
	}
	if _, err := selection.New(patterns, nil, nil); err != nil || len(patterns) == 0 {
		return nil, classify(errors.Join(err, errors.New("name the tables and sequences to copy again")), ErrInvalidConfig)
	}
	err = c.onTarget(ctx, func(target *pgx.Conn) error {
		if sub, err := c.load(ctx, target); err != nil {
			return err
		} else if err := c.requireSourceLeads(sub); err != nil {
			return err
		}
		objects, err := c.store.Objects(ctx, target)
		if err != nil {
			return err
		}
		existing := make([]pg.Name, len(objects))
		for i, object := range objects {
			existing[i] = object.Name
		}
		chosen, _ := selection.New(patterns, nil, existing)
		if unmatched := chosen.Unmatched(); len(unmatched) > 0 {
			return &Problem{Object: unmatched[0].Object, Cause: "matches nothing that subscription " + c.Name + " replicates", Fix: "`pgratchet status --all` lists the names"}
		}
		var matching []origin.Object
		for _, object := range objects {
			if chosen.Names(object.Name) {
				matching, names = append(matching, object), append(names, object.Name.String())
			}
		}
		return c.requestResync(ctx, target, matching)
	})
	return names, err
}

// requireSourceLeads refuses to overwrite a target that may have taken writes of its own. sub may be nil.
func (c *client) requireSourceLeads(sub *origin.Subscription) error {
	if sub == nil || (sub.Phase != origin.PhaseCutOver && sub.Cutover == nil && !sub.Reserved) {
		return nil
	}
	return &Problem{Object: "subscription " + c.Name, Cause: "has been or is being cut over, so the target may hold newer rows than the source"}
}

func (c *client) requestResync(ctx context.Context, target *pgx.Conn, objects []origin.Object) error {
	oids := make([]uint32, len(objects))
	for i, object := range objects {
		oids[i] = object.OID
	}
	if err := c.store.RequestResync(ctx, target, oids); err != nil {
		return err
	}
	return c.store.Nudge(ctx, target)
}
