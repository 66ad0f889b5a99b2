package control

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// RequireSameSource guards against a mistaken --source, whose positions and slots would mean something else.
func (l *Link) RequireSameSource(ctx context.Context, source pg.Querier, sub *origin.Subscription) error {
	identity, err := slot.Identify(ctx, source)
	if err != nil || identity == sourceOf(sub) {
		return err
	}
	return &problem.Problem{
		Object: l.Source.String(), Cause: "is not the database that subscription " + l.Name + " was set up from",
		Fix: "correct --source, or choose another --name; if that database is gone for good, run `pgratchet drop --target-only`",
	}
}

// RequireSourceLeads refuses to overwrite a target that may have taken writes of its own. sub may be nil.
func (l *Link) RequireSourceLeads(sub *origin.Subscription) error {
	if sub == nil || (sub.Phase != origin.PhaseCutOver && sub.Cutover == nil && !sub.Reserved) {
		return nil
	}
	return &problem.Problem{Object: "subscription " + l.Name, Cause: "has been or is being cut over, so the target may hold newer rows than the source"}
}

// RequireNoOtherName guards against a forgotten --name: databases with a stream between them are not quiet.
func (l *Link) RequireNoOtherName(ctx context.Context, source, target *pgx.Conn) error {
	names, err := origin.Names(ctx, target)
	if err != nil || len(names) == 0 {
		return err
	}
	identity, err := slot.Identify(ctx, source)
	if err != nil {
		return err
	}
	for _, name := range names {
		other, err := origin.Store{Name: name}.Load(ctx, target)
		if err != nil {
			return err
		}
		if identity == sourceOf(other) {
			return l.NotFound(ctx, target)
		}
	}
	return nil
}

func sourceOf(sub *origin.Subscription) slot.Identity {
	return slot.Identity{System: sub.SourceSystem, Database: sub.SourceDatabase}
}
