package rowdiff

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// sortLimit is the most entries that are sorted here. The servers sort more, since they can spill to disk.
const sortLimit = 250_000

const streamBuffer = 1024

// addressSQL tells rows apart under one snapshot, also in a table that has no key.
const addressSQL = "tableoid, ctid"

// address is where a row lies: in which partition, and at which ctid.
type address struct{ table, tid string }

func parseAddress(row [][]byte) address { return address{table: string(row[0]), tid: string(row[1])} }

func parseEntry(row [][]byte) (entry, error) {
	parsed := entry{at: parseAddress(row)}
	_, err := hex.Decode(parsed.hashes[:], row[2][len(`\x`):])
	return parsed, err
}

func (c *comparison) entriesSQL(t *table, piece string, buckets []int) string {
	// The key is hashed only for the rows that are kept. Without one, the row is its own key.
	selected, keyHash := addressSQL, "int8send(h) || int8send(h)"
	if len(t.keys) > 0 {
		names := make([]string, len(t.keys))
		for i, key := range t.keys {
			names[i] = "k" + strconv.Itoa(i)
			selected += ", " + key + " AS " + names[i]
		}
		keyHash = fmt.Sprintf("int8send(%s) || int8send(%s)", c.keyHashers[0].sql(names, t.keyWays), c.keyHashers[1].sql(names, t.keyWays))
	}
	return fmt.Sprintf(`SELECT %s, %s || int8send(h) AS hashes FROM (SELECT %s, %s AS h%s OFFSET 0) AS hashed WHERE %s = ANY ('{%s}'::int8[])`,
		addressSQL, keyHash, selected, c.rowHasher.sql(t.values, t.valueWays), t.from(piece), bucketSQL, pg.List(buckets, strconv.Itoa))
}

// narrow counts and locates the rows that make the buckets differ.
func (c *comparison) narrow(ctx context.Context, found suspects, result *Result) error {
	if found.rows > sortLimit {
		return c.narrowMany(ctx, found, result)
	}
	var (
		entries [2][]entry
		mutex   sync.Mutex
	)
	err := c.scan(ctx, func(ctx context.Context, side int, conn *pgx.Conn, piece blockRange) (int64, func(), error) {
		var part []entry
		t := c.tables[side]
		err := t.read(ctx, conn, c.entriesSQL(t, piece.condition(), found.buckets), func(row [][]byte) error {
			parsed, err := parseEntry(row)
			part = append(part, parsed)
			return err
		})
		return found.scanned * max(piece.end-piece.first, 1) / max(t.blocks, c.pieces), func() {
			mutex.Lock()
			defer mutex.Unlock()
			entries[side] = append(entries[side], part...)
		}, err
	}, func() {})
	if err == nil {
		merge([2]cursor{sorted(entries[source]), sorted(entries[target])}, c.MaxRows, result)
	}
	return err
}

func sorted(entries []entry) cursor {
	slices.SortFunc(entries, entry.compare)
	return func() (next entry, ok bool) {
		if len(entries) == 0 {
			return next, false
		}
		next, entries = entries[0], entries[1:]
		return next, true
	}
}

// narrowMany merges two sorted streams, in constant memory. Only one runs at a time: two could each
// take the last connection of one side, and wait for ever for the other side's.
func (c *comparison) narrowMany(ctx context.Context, found suspects, result *Result) error {
	return c.Jobs.merging.Do(ctx, func() error { return c.mergeStreams(ctx, found, result) })
}

func (c *comparison) mergeStreams(ctx context.Context, found suspects, result *Result) error {
	var (
		streams [2]chan entry
		cursors [2]cursor
		group   errgroup.Group
	)
	for side := range streams {
		streams[side] = make(chan entry, streamBuffer)
		cursors[side] = func() (entry, bool) {
			next, ok := <-streams[side]
			return next, ok
		}
	}
	group.Go(func() error {
		return onBothSides(ctx, func(ctx context.Context, side int) error {
			defer close(streams[side])
			return c.Jobs.retry(ctx, func() error {
				return c.Jobs.pools[side].Use(ctx, func(conn *pgx.Conn) error { return c.streamSorted(ctx, side, conn, found, streams[side]) })
			})
		})
	})
	merge(cursors, c.MaxRows, result)
	return group.Wait()
}

// streamSorted reads through a cursor WITH HOLD, whose rows the server keeps after the commit.
// A plain query would keep its lock while the merge waits for the other side.
func (c *comparison) streamSorted(ctx context.Context, side int, conn *pgx.Conn, found suspects, stream chan<- entry) error {
	t := c.tables[side]
	declare := "DECLARE entries NO SCROLL CURSOR WITH HOLD FOR " + c.entriesSQL(t, "", found.buckets) + " ORDER BY hashes"
	if err := c.Jobs.giveWay(ctx, side, conn, func(ctx context.Context) error { return t.read(ctx, conn, declare, nil) }); err != nil {
		return err
	}
	err := query(ctx, conn, "FETCH ALL FROM entries", func(row [][]byte) error {
		parsed, err := parseEntry(row)
		if err != nil {
			return err
		}
		select {
		case stream <- parsed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return err
	}
	if err := pg.Script(ctx, conn, "CLOSE entries"); err != nil {
		return err
	}
	return c.Jobs.throttle(ctx, side, found.scanned)
}
