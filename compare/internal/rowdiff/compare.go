package rowdiff

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
)

// Comparer compares tables under one pair of snapshots. It is safe for concurrent use.
type Comparer struct {
	Jobs                           *Jobs
	SourceSnapshot, TargetSnapshot string
	Storage                        Storage
	// Majors are the source's and the target's versions, and HashAlike is what the function of that name says of them.
	Majors    [2]int
	HashAlike bool
	// MaxRows is how many differing rows are listed.
	MaxRows int
	// WholeRows gives missing and extra rows their columns too.
	WholeRows bool
	// Advance, if set, is given each piece's share of its table's bytes once that has been read.
	Advance func(bytes int64)
}

// Kind is the way in which a row differs.
type Kind string

// The kinds of difference.
const (
	Missing   Kind = "missing"
	Extra     Kind = "extra"
	Different Kind = "different"
)

// Result is the outcome for one table.
type Result struct {
	Rows, Missing, Extra, Different int64
	Differences                     []Row
}

// Row is a row that differs, Count times.
type Row struct {
	Kind Kind
	// Key is the text of each key column, or without a key one record that holds the whole row.
	Key     []string
	Count   int64
	Columns []Column

	at [2]address
}

// Column is a value that differs. Nil stands for NULL.
type Column struct {
	Name           string
	Source, Target *string
}

// A range of blocks is at most 64 MB, so that no statement holds its lock for long.
const (
	minPieceBlocks = 512
	maxPieceBlocks = 8192
	// rowsPerBlock is a guess at narrow rows, to keep a throttled piece near one second's worth.
	rowsPerBlock = 100
)

// comparison is the work on one table.
type comparison struct {
	*Comparer
	tables       [2]*table
	columns, key []string
	rowHasher    hasher
	keyHashers   [2]hasher
	pieces       int64
}

// Compare compares one table. It returns [rowcopy.ErrStale] or [ErrUnfit] if it cannot.
func (c *Comparer) Compare(ctx context.Context, pair *rowcopy.Pair) (Result, error) {
	work := c.prepare(pair)
	if err := work.divide(ctx); err != nil {
		return Result{}, err
	}
	digests, err := work.digest(ctx, pair.Source.Bytes)
	if err != nil {
		return Result{}, err
	}
	result := Result{Rows: digests[source].rows()}
	suspects := mismatch(digests)
	if len(suspects.buckets) == 0 {
		return result, nil
	}
	if err := work.narrow(ctx, suspects, &result); err != nil {
		return Result{}, err
	}
	return result, work.describe(ctx, result.Differences)
}

// Count returns the number of rows in a table that only the target has.
func (c *Comparer) Count(ctx context.Context, onTarget *catalog.Table) (count int64, err error) {
	only := &table{Table: onTarget, side: pg.Target, snapshot: c.TargetSnapshot}
	err = c.Jobs.run(ctx, target, func(ctx context.Context, conn *pgx.Conn) (int64, error) {
		err := only.read(ctx, conn, "SELECT count(*)"+only.from(""), func(row [][]byte) (err error) {
			count, err = strconv.ParseInt(string(row[0]), 10, 64)
			return err
		})
		return count, err
	})
	return count, err
}

func (c *Comparer) prepare(pair *rowcopy.Pair) *comparison {
	from := &table{Table: pair.Source.Table, side: pg.Source, snapshot: c.SourceSnapshot, filter: pair.Source.RowFilter}
	to := &table{Table: pair.Target, side: pg.Target, snapshot: c.TargetSnapshot, filter: pair.TargetFilter}
	work := &comparison{Comparer: c, tables: [2]*table{from, to}, key: pair.Key}
	for _, name := range pair.Compared() {
		inKey := slices.Contains(pair.Key, name)
		onSource, onTarget := c.Storage.values(from.Column(name), to.Column(name))
		work.columns = append(work.columns, name)
		ways := c.hashings(from.Column(name), to.Column(name), onSource == onTarget)
		from.valueWays, to.valueWays = append(from.valueWays, ways[source]), append(to.valueWays, ways[target])
		from.values, to.values = append(from.values, onSource), append(to.values, onTarget)
		if inKey {
			// A key that was rounded still finds its row.
			onSource, onTarget = c.Storage.conversions(from.Column(name), to.Column(name))
			from.keys, to.keys = append(from.keys, onSource), append(to.keys, onTarget)
			from.keyWays, to.keyWays = append(from.keyWays, ways[source]), append(to.keyWays, ways[target])
		}
	}
	work.rowHasher = newHasher(len(from.values), !c.HashAlike)
	work.keyHashers = [2]hasher{newHasher(len(from.keys), !c.HashAlike), newHasher(len(from.keys), !c.HashAlike)}
	return work
}

// hashings returns each side's way to hash a column. What is not read as it is stored is hashed as it prints.
func (c *Comparer) hashings(from, to *catalog.Column, asStored bool) [2]hashing {
	if !asStored {
		return [2]hashing{asPrinted, asPrinted}
	}
	return [2]hashing{hashingOf(from, to, c.Majors[source]), hashingOf(from, to, c.Majors[target])}
}

// divide chooses the number of pieces, which is the same on both sides.
func (c *comparison) divide(ctx context.Context) error {
	var totals [2]int64
	err := onBothSides(ctx, func(ctx context.Context, side int) error {
		return c.Jobs.run(ctx, side, func(ctx context.Context, conn *pgx.Conn) (_ int64, err error) {
			totals[side], err = c.tables[side].measure(ctx, conn)
			return 0, err
		})
	})
	blocks := max(totals[source], totals[target])
	size := min(max(blocks/int64(c.Jobs.Statements)+1, minPieceBlocks), maxPieceBlocks)
	if rate := int64(c.Jobs.RowsPerSecond); rate > 0 {
		size = min(size, rate/rowsPerBlock+1)
	}
	c.pieces = blocks/size + 1
	return err
}

// pieceReader reads a range of blocks. What it found counts only once keep is called,
// since a read that gave way is repeated.
type pieceReader func(ctx context.Context, side int, conn *pgx.Conn, piece blockRange) (rows int64, keep func(), err error)

// scan reads every piece of both sides, in as many jobs as are free, and calls done after each.
func (c *comparison) scan(ctx context.Context, read pieceReader, done func()) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(c.Jobs.Statements)
	for index := int64(0); index < c.pieces && groupCtx.Err() == nil; index++ {
		group.Go(func() error {
			err := onBothSides(groupCtx, func(ctx context.Context, side int) error {
				return c.scanPiece(ctx, side, c.tables[side].piece(index, c.pieces), read)
			})
			if err == nil {
				done()
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// scanPiece halves a range that had to give way, so that it comes to fit between the application's locks.
func (c *comparison) scanPiece(ctx context.Context, side int, piece blockRange, read pieceReader) error {
	pending := []blockRange{piece}
	return c.Jobs.retry(ctx, func() error {
		for len(pending) > 0 {
			var keep func()
			err := c.Jobs.attempt(ctx, side, func(ctx context.Context, conn *pgx.Conn) (rows int64, err error) {
				rows, keep, err = read(ctx, side, conn, pending[0])
				return rows, err
			})
			if _, gaveWay := errors.AsType[*pg.GaveWay](err); gaveWay {
				pending = append(pending[0].halves(), pending[1:]...)
			}
			if err != nil {
				return err
			}
			keep()
			pending = pending[1:]
		}
		return nil
	})
}
