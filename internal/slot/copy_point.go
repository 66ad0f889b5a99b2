package slot

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/telemetry"
)

// CopyPoint is a snapshot of the source that holds exactly the transactions committed before LSN.
type CopyPoint struct {
	LSN   pg.LSN
	Taken time.Time
	// Inexact is set for an ordinary snapshot, which holds only those of them that it sees.
	Inexact *pg.Snapshot
	// snapshot stays importable while holder's transaction is open. Nothing else runs
	// there, since any error would end it.
	snapshot string
	holder   *pgx.Conn
}

// Create makes a permanent slot, and returns the copy point at which its stream begins.
func Create(ctx context.Context, source *pg.Endpoint, name string, observer *telemetry.Observer) (*CopyPoint, error) {
	return take(ctx, source, name, false, observer)
}

// TakeCopyPoint returns a copy point at the source's present, through a slot that lasts only a moment.
func TakeCopyPoint(ctx context.Context, source *pg.Endpoint, observer *telemetry.Observer) (*CopyPoint, error) {
	return take(ctx, source, "pgratchet_copy_"+strings.ToLower(rand.Text()), true, observer)
}

func take(ctx context.Context, source *pg.Endpoint, name string, temporary bool, observer *telemetry.Observer) (_ *CopyPoint, err error) {
	holder, err := source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			pg.Close(holder)
		}
	}()
	creator, err := source.ConnectReplication(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer pg.Close(creator)

	created, err := createNamingBlockers(ctx, creator, holder, name, temporary, observer)
	if err != nil {
		return nil, problem.Explain(err, "a replication slot", "cannot be created on the source", "run `pgratchet check`; a copy needs one free slot under max_replication_slots")
	}
	position, err := pg.ParseLSN(created.ConsistentPoint)
	if err != nil {
		return nil, err
	}
	point, err := Adopt(ctx, holder, created.SnapshotName, position)
	if err != nil {
		return nil, err
	}
	if temporary {
		// Closing would drop it too, but not before the next caller looks for a free slot.
		err = pglogrepl.DropReplicationSlot(ctx, creator, pg.Ident(name), pglogrepl.DropReplicationSlotOptions{})
	}
	return point, err
}

// Adopt makes a copy point of a snapshot that was exported with a slot, and takes over holder.
// The first export ends with its connection's next command, so it is exported again.
func Adopt(ctx context.Context, holder *pgx.Conn, snapshot string, position pg.LSN) (*CopyPoint, error) {
	point := &CopyPoint{LSN: position, Taken: time.Now(), snapshot: snapshot, holder: holder}
	if err := point.Begin(ctx, holder); err != nil {
		return nil, err
	}
	return point, holder.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&point.snapshot)
}

// TakeSnapshot returns a copy point that has no position, and so needs no slot and no primary.
func TakeSnapshot(ctx context.Context, source *pg.Endpoint) (*CopyPoint, error) {
	holder, snapshot, err := pg.ExportSnapshot(ctx, source)
	return &CopyPoint{Taken: time.Now(), snapshot: snapshot, holder: holder}, err
}

// Snapshot returns the name under which other connections can import the snapshot.
func (p *CopyPoint) Snapshot() string { return p.snapshot }

// Holder picks out the session that holds the snapshot.
func (p *CopyPoint) Holder() pg.Holder { return pg.HolderOf(p.holder) }

// createNamingBlockers says, while the server waits for open transactions, which one it is.
func createNamingBlockers(
	ctx context.Context, creator *pgconn.PgConn, watcher *pgx.Conn, name string, temporary bool, observer *telemetry.Observer,
) (created pglogrepl.CreateReplicationSlotResult, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		created, err = pglogrepl.CreateReplicationSlot(ctx, creator, pg.Ident(name), Plugin, pglogrepl.CreateReplicationSlotOptions{
			Temporary: temporary, SnapshotAction: "EXPORT_SNAPSHOT", Mode: pglogrepl.LogicalReplication,
		})
	}()
	waiter := observer.Waiter()
	defer waiter.Set("")
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return created, err
		case <-ticker.C:
			waiter.Set(blockage(ctx, watcher))
		}
	}
}

func blockage(ctx context.Context, source *pgx.Conn) string {
	if blockers, _ := Blockers(ctx, source); len(blockers) > 0 {
		return fmt.Sprintf("a new snapshot is blocked by %s on the source", blockers[0])
	}
	if standby, _ := InRecovery(ctx, source); standby {
		return "a new slot on a standby needs word from its primary; to hurry it, run there: SELECT pg_log_standby_snapshot()"
	}
	return ""
}

// Begin opens a read-only transaction on conn that sees the source as it was at the copy point.
func (p *CopyPoint) Begin(ctx context.Context, conn *pgx.Conn) error {
	err := pg.Script(ctx, conn, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "+pg.Literal(p.snapshot))
	if err != nil {
		// It is gone only if its holder was cut off, and then a new one serves as well.
		return problem.Retry(fmt.Errorf("use the copy's snapshot: %w", err))
	}
	return nil
}

// Close releases the snapshot. Transactions that have begun under it go on.
func (p *CopyPoint) Close() { pg.Close(p.holder) }
