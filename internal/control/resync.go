package control

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// Resync asks for the objects that match the patterns to be copied again, and returns them.
func Resync(ctx context.Context, l *Link, target *pgx.Conn, patterns []string) ([]origin.Object, error) {
	sub, err := l.Load(ctx, target)
	if err != nil {
		return nil, err
	}
	if err := l.RequireSourceLeads(sub); err != nil {
		return nil, err
	}
	objects, err := l.Store.Objects().All(ctx, target)
	if err != nil {
		return nil, err
	}
	existing := make([]pg.Name, len(objects))
	for i, object := range objects {
		existing[i] = object.Name
	}
	chosen, err := catalog.NewSelection(patterns, nil, existing)
	if err != nil {
		return nil, err
	}
	if unmatched := chosen.Unmatched(patterns); len(unmatched) > 0 {
		return nil, &problem.Problem{
			Object: unmatched[0].Object, Cause: "matches nothing that subscription " + l.Name + " replicates", Fix: "`pgratchet status --all` lists the names",
		}
	}
	objects = slices.DeleteFunc(objects, func(o origin.Object) bool { return !chosen.Names(o.Name) })
	return objects, ResyncObjects(ctx, l.Store, target, objects)
}

// ResyncObjects asks for these very objects to be copied again.
func ResyncObjects(ctx context.Context, store origin.Store, target *pgx.Conn, objects []origin.Object) error {
	if err := store.Objects().RequestResync(ctx, target, origin.OIDs(objects)); err != nil {
		return err
	}
	return store.Nudge(ctx, target)
}
