package subscriber

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/apply"
	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/inventory"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	monitorInterval  = 500 * time.Millisecond
	progressInterval = 30 * time.Second
)

// monitor watches the source's position, and the requests that other processes leave on the target.
func (s *session) monitor(ctx context.Context, applier *apply.Worker) error {
	for reported := time.Now(); ; {
		flushed, err := pg.Flushed(ctx, s.sourceConn)
		if err != nil {
			return err
		}
		s.sourceLSN.Store(uint64(flushed))
		resync, err := s.store.ResyncDue(ctx, s.targetConn)
		if err != nil {
			return err
		}
		if resync {
			return origin.ErrResync
		}
		if time.Since(reported) > progressInterval {
			unready, _, err := s.store.Outstanding(ctx, s.targetConn)
			if err != nil {
				return err
			}
			reported = time.Now()
			s.observer.Log.Info("progress", "ready", len(s.objects)-unready, "of", len(s.objects), "lag_bytes", flushed.BytesAfter(applier.Position()))
		}
		if err := pg.Pause(ctx, monitorInterval); err != nil {
			return err
		}
	}
}

// unknownTable decides about a streamed table that the subscription does not have. One that the
// patterns leave out, or that no longer exists, is fine.
func (s *session) unknownTable(ctx context.Context, relation *change.Relation) error {
	return s.connected(ctx, func(source, target *pgx.Conn) error {
		inv, err := inventory.Take(ctx, source, target, inventory.Request{Include: s.sub.Include, Exclude: s.sub.Exclude})
		if err != nil {
			return err
		}
		if table := inv.SourceTables[relation.OID]; table == nil || !inv.Selects(table) {
			return nil
		}
		return &Problem{
			Object: "table " + relation.Name.String(), Cause: "joined the publication after set-up, so its earlier rows were never copied",
			Fix: "run `pgratchet drop`, empty the target, and start again",
		}
	})
}
