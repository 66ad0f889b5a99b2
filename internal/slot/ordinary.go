package slot

import (
	"context"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/telemetry"
)

// TakeAnyCopyPoint is TakeCopyPoint, with an ordinary snapshot if the source has no slot or sender to spare.
// That snapshot sees every transaction that committed before the call.
func TakeAnyCopyPoint(ctx context.Context, source *pg.Endpoint, observer *telemetry.Observer) (*CopyPoint, error) {
	point, err := TakeCopyPoint(ctx, source, observer)
	if code := problem.Code(err); code != pgerrcode.ConfigurationLimitExceeded && code != pgerrcode.TooManyConnections {
		return point, err
	}
	holder, connectErr := source.Connect(ctx)
	if connectErr != nil {
		return nil, connectErr
	}
	point = &CopyPoint{holder: holder}
	if standby, _ := InRecovery(ctx, holder); !standby {
		err = point.takeOrdinary(ctx, source, observer)
	}
	if err != nil {
		point.Close()
		return nil, err
	}
	return point, nil
}

func (p *CopyPoint) takeOrdinary(ctx context.Context, source *pg.Endpoint, observer *telemetry.Observer) error {
	other, err := source.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(other)
	// A commit can be in the WAL, and so behind the stream's start, before snapshots see it.
	if err := WaitOut(ctx, other, observer); err != nil {
		return err
	}
	if err := pg.Script(ctx, p.holder, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); err != nil {
		return err
	}
	if err := p.holder.QueryRow(ctx, "SELECT pg_export_snapshot(), pg_current_snapshot()::text").Scan(&p.snapshot, &p.Inexact); err != nil {
		return err
	}
	p.Taken = time.Now()
	p.LSN, err = SendMarker(ctx, other)
	return err
}

// WaitOut returns once every transaction that has written anything so far has ended. It needs a primary.
func WaitOut(ctx context.Context, source *pgx.Conn, observer *telemetry.Observer) error {
	var newest string
	if err := source.QueryRow(ctx, "SELECT pg_current_xact_id()::text").Scan(&newest); err != nil {
		return err
	}
	waiter, started := observer.Waiter(), time.Now()
	defer waiter.Set("")
	return await.Poll(ctx, 200*time.Millisecond, func() (over bool, err error) {
		err = source.QueryRow(ctx, "SELECT pg_snapshot_xmin(pg_current_snapshot()) > $1::text::xid8", newest).Scan(&over)
		if time.Since(started) > time.Second {
			waiter.Set(blockage(ctx, source))
		}
		return over, err
	})
}
