package cutover

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// OpenWriters names the transactions that are writing to the tables or their partitions, and have not ended.
func OpenWriters(ctx context.Context, source pg.Querier, tables []uint32) ([]string, error) {
	return pg.Collect(ctx, source, pgx.RowTo[string], `SELECT DISTINCT coalesce('pid ' || pid, 'a prepared transaction') FROM pg_locks
		WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
			AND (pid IS NULL OR pid IN (SELECT a.pid `+othersSQL+`))
			AND (relation = ANY ($1) OR EXISTS (SELECT FROM pg_partition_ancestors(relation) WHERE relid::oid = ANY ($1)))`, tables)
}

// SequenceValues returns the last value of each sequence that has handed any out, to tell whether one has moved.
func SequenceValues(ctx context.Context, source pg.Querier, oids []uint32) (map[string]int64, error) {
	values := map[string]int64{}
	// Each read holds a lock until its statement ends.
	for some := range slices.Chunk(oids, 1000) {
		var (
			name string
			last *int64
		)
		rows, _ := source.Query(ctx, "SELECT seqrelid::regclass::text, pg_sequence_last_value(seqrelid) FROM pg_sequence WHERE seqrelid = ANY ($1)", some)
		if _, err := pgx.ForEachRow(rows, []any{&name, &last}, func() error {
			if last != nil {
				values[name] = *last
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return values, nil
}
