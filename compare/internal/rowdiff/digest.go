package rowdiff

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// A row's bucket is the first twelve bits of its hash. bucketSQL and bucketOf must agree.
const (
	bucketCount = 1 << 12
	bucketSQL   = "((get_byte(h, 0) << 4) | (get_byte(h, 1) >> 4))"
)

func bucketOf(hash []byte) uint16 { return binary.BigEndian.Uint16(hash) >> 4 }

// bucket sums up rows. The sums may wrap round, which they do alike on both sides.
type bucket struct {
	rows      int64
	high, low uint64
}

// digest sums up one side of a table.
type digest [bucketCount]bucket

func (d *digest) rows() (rows int64) {
	for _, b := range d {
		rows += b.rows
	}
	return rows
}

// add takes in hashes that lie end to end.
func (d *digest) add(hashes []byte) {
	for hash := range slices.Chunk(hashes, hashBytes) {
		b := &d[bucketOf(hash)]
		b.rows++
		b.high += binary.BigEndian.Uint64(hash)
		b.low += binary.BigEndian.Uint64(hash[8:])
	}
}

func (d *digest) merge(other *digest) {
	for number, b := range other {
		d[number].rows += b.rows
		d[number].high += b.high
		d[number].low += b.low
	}
}

// hashesSQL returns a piece's hashes. They are summed here, since taking one apart in SQL costs
// nearly as much as computing it.
func (c *comparison) hashesSQL(t *table, piece string) string {
	hash := fmt.Sprintf("substr(%s, 1, %d)", hashSQL(t.values, c.binary), hashBytes)
	switch {
	case t.blocks == 0:
		// Nothing bounds this piece, so its hashes might not fit in one value.
		return "SELECT " + hash + t.from(piece)
	case t.Partitioned:
		return "SELECT string_agg(" + hash + ", '')" + t.from(piece) + " GROUP BY tableoid"
	}
	return "SELECT string_agg(" + hash + ", '')" + t.from(piece)
}

func (c *comparison) digest(ctx context.Context, size int64) ([2]*digest, error) {
	var (
		digests = [2]*digest{{}, {}}
		mutex   sync.Mutex
		read    atomic.Int64
	)
	err := c.scan(ctx, func(ctx context.Context, side int, conn *pgx.Conn, piece blockRange) (int64, func(), error) {
		t, part := c.tables[side], &digest{}
		err := t.readAs(ctx, conn, pgx.BinaryFormatCode, c.hashesSQL(t, piece.condition()), func(row [][]byte) error {
			part.add(row[0])
			return nil
		})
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
		if from, to := digests[source][number], digests[target][number]; from != to {
			found.buckets = append(found.buckets, number)
			found.rows += from.rows + to.rows
		}
	}
	return found
}
