package cargo

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// stamps holds, by a relation's OID, a text that changes once a session has reported writing to it.
type stamps map[uint32]string

// stampsSQL has no rows where the counters prove nothing: before PostgreSQL 15 a report could be lost on its way.
// TRUNCATE is not counted, but replaces the file.
const stampsSQL = `SELECT oid, concat_ws(' ', pg_relation_filenode(oid),
		pg_stat_get_tuples_inserted(oid), pg_stat_get_tuples_updated(oid), pg_stat_get_tuples_deleted(oid),
		(SELECT pg_stat_get_db_stat_reset_time(d.oid) FROM pg_database d WHERE datname = current_database()), pg_conf_load_time())
	FROM unnest($1::oid[]) AS oid
	WHERE current_setting('server_version_num')::int >= 150000 AND current_setting('track_counts')::boolean
		AND NOT EXISTS (SELECT FROM pg_db_role_setting WHERE setconfig::text LIKE '%track\_counts%')`

func readStamps(ctx context.Context, source pg.Querier, relations []uint32) (stamps, error) {
	return readTexts(ctx, source, stampsSQL, relations)
}

// stillHold returns the relations whose stamps are the same now.
func (s stamps) stillHold(ctx context.Context, source pg.Querier) (map[uint32]bool, error) {
	now, err := readStamps(ctx, source, slices.Collect(maps.Keys(s)))
	same := map[uint32]bool{}
	for oid, stamp := range now {
		same[oid] = stamp == s[oid]
	}
	return same, err
}

// readTexts runs a query whose rows are an OID and a text.
func readTexts(ctx context.Context, db pg.Querier, sql string, arguments ...any) (map[uint32]string, error) {
	var (
		oid  uint32
		text string
	)
	texts := map[uint32]string{}
	rows, _ := db.Query(ctx, sql, arguments...)
	_, err := pgx.ForEachRow(rows, []any{&oid, &text}, func() error {
		texts[oid] = text
		return nil
	})
	return texts, err
}
