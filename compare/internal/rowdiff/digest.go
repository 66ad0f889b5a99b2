package rowdiff

import (
	"context"
	"fmt"
	"math/big"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// A row's bucket is the last twelve bits of its hash h.
const (
	bucketCount = 1 << 12
	bucketSQL   = "(h & 4095)"
)

// bucket sums up rows. The sum is exact: one that wrapped round would lose a bit each time that a row's copies double.
type bucket struct {
	rows int64
	sum  big.Int
}

// digest sums up one side of a table.
type digest [bucketCount]bucket

func (d *digest) rows() (rows int64) {
	for i := range d {
		rows += d[i].rows
	}
	return rows
}

// set takes in a row of bucketsSQL.
func (d *digest) set(row [][]byte) error {
	number, err := strconv.Atoi(string(row[0]))
	if err != nil {
		return err
	}
	if d[number].rows, err = strconv.ParseInt(string(row[1]), 10, 64); err != nil {
		return err
	}
	return d[number].sum.UnmarshalText(row[2])
}

func (d *digest) merge(other *digest) {
	for i := range other {
		d[i].rows += other[i].rows
		d[i].sum.Add(&d[i].sum, &other[i].sum)
	}
}

// bucketsSQL has OFFSET 0 so that the planner does not compute the hash once for each use.
func (c *comparison) bucketsSQL(t *table, piece string) string {
	return fmt.Sprintf("SELECT %s, count(*), sum(h) FROM (SELECT %s AS h%s OFFSET 0) AS hashed GROUP BY 1",
		bucketSQL, c.rowHasher.sql(t.values, t.valueWays), t.from(piece))
}

func (c *comparison) digest(ctx context.Context, size int64) ([2]*digest, error) {
	var (
		digests = [2]*digest{{}, {}}
		mutex   sync.Mutex
		read    atomic.Int64
	)
	err := c.scan(ctx, func(ctx context.Context, side int, conn *pgx.Conn, piece blockRange) (int64, func(), error) {
		t, part := c.tables[side], &digest{}
		err := t.read(ctx, conn, c.bucketsSQL(t, piece.condition()), part.set)
		return part.rows(), func() {
			mutex.Lock()
			defer mutex.Unlock()
			digests[side].merge(part)
		}, err
	}, func() {
		if c.Advance != nil {
			count := read.Add(1)
			c.Advance(size*count/c.pieces - size*(count-1)/c.pieces)
		}
	})
	return digests, err
}

// suspects are the buckets that differ.
type suspects struct {
	buckets []int
	// rows are in those buckets, on both sides together. Finding them means reading scanned on one.
	rows, scanned int64
}

func mismatch(digests [2]*digest) suspects {
	found := suspects{scanned: max(digests[source].rows(), digests[target].rows())}
	for number := range bucketCount {
		if from, to := &digests[source][number], &digests[target][number]; from.rows != to.rows || from.sum.Cmp(&to.sum) != 0 {
			found.buckets = append(found.buckets, number)
			found.rows += from.rows + to.rows
		}
	}
	return found
}
