package cutover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// quietPeriod is how long a source without a fence is watched for a writer that was not stopped.
const quietPeriod = 500 * time.Millisecond

const sequencesPerRead = 1000

// requireNothingAfter looks for open writers before it drains again, so that one which commits in between is seen.
func (s *switchover) requireNothingAfter(ctx context.Context, before map[string]int64) error {
	late := func(cause string) error {
		return &problem.Problem{
			Object: "the source", Cause: cause,
			Fix: "stop that writer, which overrides default_transaction_read_only or, with --fence none, is still running; then cut over again",
		}
	}
	if s.sub.Cutover.Fence == nil {
		if err := await.Pause(ctx, quietPeriod); err != nil {
			return err
		}
	}
	if writers, err := openWriters(ctx, s.sourceConn, s.tables()); err != nil {
		return err
	} else if len(writers) > 0 {
		return late("is still being written after the marker, by " + strings.Join(writers, ", "))
	}
	w, err := s.drain(ctx)
	if err != nil {
		return err
	}
	if !origin.Holds(s.report.LSN, w.Sub.LastChange) {
		return late(fmt.Sprintf("was written at %s, after the marker at %s", w.Sub.LastChange, s.report.LSN))
	}
	after, err := sequenceValues(ctx, s.sourceConn, origin.OIDs(origin.OfKind(s.objects, origin.Sequence)))
	if err != nil {
		return err
	}
	for name, value := range after {
		if earlier, called := before[name]; !called || earlier != value {
			return late("had its sequence " + name + " moved after the marker")
		}
	}
	return problem.Blocked(w.Sub.Unreplicated...)
}

// openWriters names the transactions that are writing to the tables or their partitions, and have not ended.
func openWriters(ctx context.Context, source pg.Querier, tables []uint32) ([]string, error) {
	return pg.Collect(ctx, source, pgx.RowTo[string], `SELECT DISTINCT coalesce('pid ' || pid, 'a prepared transaction') FROM pg_locks
		WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
			AND (pid IS NULL OR pid IN (SELECT a.pid `+othersSQL+`))
			AND (relation = ANY ($1) OR EXISTS (SELECT FROM pg_partition_ancestors(relation) WHERE relid::oid = ANY ($1)))`, tables)
}

// sequenceValues returns the last value of each sequence that has handed any out, to tell whether one has moved.
func sequenceValues(ctx context.Context, source *pgx.Conn, oids []uint32) (map[string]int64, error) {
	locks, err := pg.ReadLockTable(ctx, source)
	if err != nil {
		return nil, err
	}
	values := map[string]int64{}
	// Each read holds a lock until its transaction ends, so none may wait for the next.
	for some := range slices.Chunk(oids, min(sequencesPerRead, locks.Share()/2)) {
		err := pg.RetryYielded(ctx, func() error {
			return pg.WithLockTimeout(ctx, source, pg.NoWait, func(tx pgx.Tx) error { return readLastValues(ctx, tx, some, values) })
		})
		if err != nil {
			return nil, fmt.Errorf("read the source's sequences: %w", err)
		}
	}
	return values, nil
}

func readLastValues(ctx context.Context, source pg.Querier, oids []uint32, values map[string]int64) error {
	var (
		name string
		last *int64
	)
	rows, _ := source.Query(ctx, "SELECT seqrelid::regclass::text, pg_sequence_last_value(seqrelid) FROM pg_sequence WHERE seqrelid = ANY ($1)", oids)
	_, err := pgx.ForEachRow(rows, []any{&name, &last}, func() error {
		if last != nil {
			values[name] = *last
		}
		return nil
	})
	return err
}
