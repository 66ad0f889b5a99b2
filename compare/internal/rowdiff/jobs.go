package rowdiff

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// Indexes into whatever exists once for each side.
const (
	source = 0
	target = 1
)

// settingsSQL makes both sides print values alike, and keeps each statement to one process.
const settingsSQL = `SET search_path = pg_catalog; SET TimeZone = 'UTC'; SET default_transaction_read_only = on;
	SET max_parallel_workers_per_gather = 0; SET work_mem = '32MB'`

// Jobs is a bounded set of connection pairs, opened when first needed.
type Jobs struct {
	endpoints     [2]*pg.Endpoint
	idle          chan [2]*pgx.Conn
	rowsPerSecond int

	mutex sync.Mutex
	// paidUntil is when the rows read so far fit the rate.
	paidUntil time.Time
}

// NewJobs allows count statements at once on each side. A rowsPerSecond of zero is no limit.
func NewJobs(from, to *pg.Endpoint, count, rowsPerSecond int) *Jobs {
	jobs := &Jobs{
		endpoints:     [2]*pg.Endpoint{from.WithSetup(settingsSQL), to.WithSetup(settingsSQL)},
		idle:          make(chan [2]*pgx.Conn, count),
		rowsPerSecond: rowsPerSecond,
	}
	for range count {
		jobs.idle <- [2]*pgx.Conn{}
	}
	return jobs
}

// Close waits for the jobs and closes their connections.
func (j *Jobs) Close() {
	for range cap(j.idle) {
		for _, conn := range <-j.idle {
			if conn != nil {
				pg.Close(conn)
			}
		}
	}
}

// run takes a job and does work on both sides at once. Then it rests as long as the rows that work
// reports call for, outside any transaction.
func (j *Jobs) run(ctx context.Context, work func(ctx context.Context, side int, conn *pgx.Conn) (rows int64, err error)) error {
	var conns [2]*pgx.Conn
	select {
	case conns = <-j.idle:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { j.idle <- conns }()

	var rows [2]int64
	started := time.Now()
	group, groupCtx := errgroup.WithContext(ctx)
	for side := range conns {
		group.Go(func() (err error) {
			if conns[side] == nil {
				if conns[side], err = j.endpoints[side].Connect(groupCtx); err != nil {
					return err
				}
			}
			if rows[side], err = work(groupCtx, side, conns[side]); err != nil {
				// Its transaction is in an unknown state.
				pg.Close(conns[side])
				conns[side] = nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return j.rest(ctx, started, max(rows[source], rows[target]))
}

func (j *Jobs) rest(ctx context.Context, started time.Time, rows int64) error {
	if j.rowsPerSecond <= 0 || rows == 0 {
		return nil
	}
	return await.Pause(ctx, time.Until(j.charge(started, rows)))
}

// charge returns the time until which a job that began to read rows at started must rest.
func (j *Jobs) charge(started time.Time, rows int64) time.Time {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.paidUntil.Before(started) {
		j.paidUntil = started
	}
	j.paidUntil = j.paidUntil.Add(time.Duration(float64(rows) / float64(j.rowsPerSecond) * float64(time.Second)))
	return j.paidUntil
}
