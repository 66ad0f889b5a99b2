package dump

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

const statisticsSQL = `
SELECT s.tableoid, s.oid, s.stxrelid, 'statistics ' || n.nspname || '.' || s.stxname, concat_ws(E'\n', definition || ';',
	CASE WHEN s.stxstattarget >= 0 THEN format('ALTER STATISTICS %s SET STATISTICS %s;', name, s.stxstattarget) END,
	CASE WHEN comment IS NOT NULL THEN format('COMMENT ON STATISTICS %s IS %L;', name, comment) END,
	CASE WHEN NOT $2 THEN format('ALTER STATISTICS %s OWNER TO %I;', name, pg_get_userbyid(s.stxowner)) END)
FROM pg_statistic_ext s JOIN pg_namespace n ON n.oid = s.stxnamespace, format('%I.%I', n.nspname, s.stxname) AS name,
	pg_get_statisticsobjdef(s.oid) AS definition, obj_description(s.oid, 'pg_statistic_ext') AS comment
WHERE s.stxrelid IN (SELECT unnest($1::oid[])) AND definition IS NOT NULL ORDER BY s.oid`

// withStatistics adds the extended statistics of a dump's relations, which pg_dump --table leaves out.
func (d *dumper) withStatistics(ctx context.Context, entries []entry) ([]entry, error) {
	var (
		oids   []uint32
		lastID int
		ids    = map[Address]int{}
	)
	for _, e := range entries {
		ids[e.address()], lastID = e.id, max(lastID, e.id)
		if e.class == pgClass {
			oids = append(oids, e.oid)
		}
	}
	// Printing an expression locks its table for a moment.
	err := pg.WithLockTimeout(ctx, d.conn, pg.SourceLockTimeout, func(tx pgx.Tx) error {
		var table uint32
		e := entry{kind: "STATISTICS", afterRows: true}
		rows, _ := tx.Query(ctx, statisticsSQL, oids, d.NoOwner)
		_, err := pgx.ForEachRow(rows, []any{&e.class, &e.oid, &table, &e.title, &e.sql}, func() error {
			if ids[e.address()] == 0 {
				lastID++
				e.id, e.dependsOn = lastID, []int{ids[Relation(table)]}
				entries = append(entries, e)
			}
			return nil
		})
		return err
	})
	return entries, err
}
