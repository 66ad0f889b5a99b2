package origin

import (
	"context"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// BlockSize turns blocks into bytes, for progress only.
const BlockSize = 8192

// bytesCopiedSQL is how much of the object o has been copied. The last range has no end, so the size gives it one.
const bytesCopiedSQL = `CASE o.state WHEN 'registered' THEN 0 WHEN 'copying' THEN (
		SELECT coalesce(sum(least(end_block * 8192, o.bytes) - least(first_block * 8192, o.bytes)), 0)::bigint
		FROM pgratchet.copied_range r WHERE (r.subscription, r.source_oid) = (o.subscription, o.source_oid)
	) ELSE o.bytes END`

// Progress sums up the objects.
type Progress struct {
	Objects, Ready                 int
	RowsCopied, BytesCopied, Bytes int64
	// UnderWay holds the largest few tables that are begun and not ready.
	UnderWay []Object
}

// Progress is cheap enough to call every second, however many objects there are.
func (s ObjectStore) Progress(ctx context.Context, db pg.Querier) (p Progress, err error) {
	err = db.QueryRow(ctx, `SELECT count(*), count(*) FILTER (WHERE state = $2), coalesce(sum(rows_copied), 0)::bigint,
			coalesce(sum(`+bytesCopiedSQL+`), 0)::bigint, coalesce(sum(bytes), 0)::bigint
		FROM pgratchet.object o WHERE subscription = $1`, s.Name, Ready).Scan(&p.Objects, &p.Ready, &p.RowsCopied, &p.BytesCopied, &p.Bytes)
	if err == nil && p.Ready < p.Objects {
		p.UnderWay, err = s.objects(ctx, db, "AND state NOT IN ('registered', 'ready') ORDER BY o.bytes DESC, source_oid LIMIT 8")
	}
	return p, err
}

// RowsCopied returns how many rows a table's copy has had.
func (s ObjectStore) RowsCopied(ctx context.Context, db pg.Querier, oid uint32) (rows int64, err error) {
	err = db.QueryRow(ctx, "SELECT rows_copied FROM pgratchet.object WHERE subscription = $1 AND source_oid = $2", s.Name, oid).Scan(&rows)
	return rows, err
}
