package apply

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// Only a trigger can see the order of changes inside a transaction. It must find each table as the source had it
// at that change, but a table that it never touches may be written afterwards, folded. No one can tell from a
// trigger's code which those are, so the triggers go first, and the server's own counters say what they touched.

const (
	// foldableRun is how many changes must lie between two that fire a trigger, to be worth folding.
	foldableRun = 16
	// postponable is how many changes to other tables are worth two looks at the counters.
	postponable = 128
)

// touchesSQL counts how often this session has read or written each table, its partitions and their indexes.
// Unlike a lock, a count outlives an error that a trigger catches. TRUNCATE counts nothing, and shows as a new relfilenode.
// Without track_counts there is no row.
const touchesSQL = `
SELECT given.oid, sum(pg_catalog.pg_stat_get_xact_numscans(part) + pg_catalog.pg_stat_get_xact_blocks_fetched(part)
	+ pg_catalog.pg_stat_get_xact_tuples_inserted(part) + coalesce(pg_catalog.pg_relation_filenode(part)::bigint, 0))::bigint
FROM pg_catalog.unnest($1::oid[]) AS given(oid),
	LATERAL (SELECT given.oid UNION SELECT relid::oid FROM pg_catalog.pg_partition_tree(given.oid)) AS family(member),
	LATERAL (SELECT member UNION ALL (SELECT indexrelid FROM pg_catalog.pg_index WHERE indrelid = member OFFSET 0)) AS parts(part)
WHERE pg_catalog.current_setting('track_counts')::boolean GROUP BY 1`

func (w *writer) fires(c change.Change) bool { return w.plans[c.Relation].table.ReactsToReplicas }

// writeAroundTriggers writes changes of which some fire a trigger.
func (w *writer) writeAroundTriggers(ctx context.Context, changes []change.Change) (err error) {
	var placed, postponed []change.Change
	tables := map[uint32]bool{}
	for _, c := range changes {
		if table := w.plans[c.Relation].table.OID; w.fires(c) || w.touched[table] {
			placed = append(placed, c)
		} else {
			postponed, tables[table] = append(postponed, c), true
		}
	}
	if len(postponed) >= postponable {
		if w.untouched, err = w.countTouches(ctx, slices.Collect(maps.Keys(tables))); err != nil {
			return err
		}
	}
	if len(w.untouched) == 0 {
		return w.writeInPlace(ctx, changes)
	}
	if err := w.writeInPlace(ctx, placed); err != nil {
		return err
	}
	touched, err := w.learnTouched(ctx)
	if err != nil {
		return err
	}
	if touched {
		return &rejection{err: errRelearnt}
	}
	return w.writeTables(ctx, postponed)
}

// writeInPlace folds only between the changes that fire a trigger.
func (w *writer) writeInPlace(ctx context.Context, changes []change.Change) error {
	if countFunc(changes, w.fires) > longestChain {
		if err := w.requireShortChains(ctx, pointersTo(changes)); err != nil {
			return err
		}
	}
	for run := range runs(changes, w.fires) {
		write := w.writeTables
		if len(run) < foldableRun || w.fires(run[0]) {
			write = w.queueChanges
		}
		if err := write(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

func countFunc(changes []change.Change, counts func(change.Change) bool) (count int) {
	for _, c := range changes {
		if counts(c) {
			count++
		}
	}
	return count
}

func (w *writer) countTouches(ctx context.Context, tables []uint32) (map[uint32]int64, error) {
	if err := w.flush(); err != nil {
		return nil, err
	}
	type count struct {
		Table   uint32
		Touches int64
	}
	counts, err := pg.Collect(ctx, w.conn, pgx.RowToStructByPos[count], touchesSQL, tables)
	byTable := make(map[uint32]int64, len(counts))
	for _, c := range counts {
		byTable[c.Table] = c.Touches
	}
	return byTable, err
}

// learnTouched ends the postponement, also after a rejection, which may be a trigger's own error. It notes the
// tables whose counts have moved, and reports whether there are any. From then on, their changes keep their place.
func (w *writer) learnTouched(ctx context.Context) (learnt bool, err error) {
	before := w.untouched
	if len(before) == 0 {
		return false, nil
	}
	now, err := w.countTouches(ctx, slices.Collect(maps.Keys(before)))
	if err != nil {
		return false, err
	}
	w.untouched = nil
	for table, count := range before {
		if now[table] != count {
			w.touched[table], learnt = true, true
		}
	}
	if learnt {
		w.config.Observer.Log.Debug("keeping the order of changes that a trigger can see")
	}
	return learnt, nil
}
