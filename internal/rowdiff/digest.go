package rowdiff

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
)

// bucketSQL takes twelve bits of the hash h, other than those that are summed.
const bucketSQL = "((get_byte(h, 30) << 4) | (get_byte(h, 31) >> 4))"

// wordBytes is how much of the hash each of a bucket's sums takes.
const wordBytes = 4

// bucket sums up rows. The sums may wrap round, which they do alike on both sides.
type bucket struct {
	rows int64
	sums [4]int64
}

// digest sums up one side of a table.
type digest map[int64]bucket

func (d digest) rows() (rows int64) {
	for _, b := range d {
		rows += b.rows
	}
	return rows
}

// add takes in a row of digestSQL, and returns how many of the table's rows that stands for.
func (d digest) add(row [][]byte) (_ int64, err error) {
	var numbers [2 + len(bucket{}.sums)]int64
	for i := range numbers {
		if numbers[i], err = parseInt(row[i]); err != nil {
			return 0, err
		}
	}
	b := d[numbers[0]]
	b.rows += numbers[1]
	for i := range b.sums {
		b.sums[i] += numbers[2+i]
	}
	d[numbers[0]] = b
	return numbers[1], nil
}

func parseInt(text []byte) (int64, error) { return strconv.ParseInt(string(text), 10, 64) }

func (c *comparison) digestSQL(t *table, piece string) string {
	var sums strings.Builder
	for word := range len(bucket{}.sums) {
		// Bytes are put together by hand, since a cast through hexadecimal text is slower.
		at := word * wordBytes
		fmt.Fprintf(&sums, ", sum((get_byte(h, %d) << 24) | (get_byte(h, %d) << 16) | (get_byte(h, %d) << 8) | get_byte(h, %d))", at, at+1, at+2, at+3)
	}
	// OFFSET 0 keeps the planner from computing the hash once for each use.
	return fmt.Sprintf("SELECT %s, count(*)%s FROM (SELECT %s%s OFFSET 0) AS hashed(h) GROUP BY 1",
		bucketSQL, sums.String(), hashSQL(t.values, c.binary), t.from(piece))
}

func (c *comparison) digest(ctx context.Context) ([2]digest, error) {
	var (
		digests = [2]digest{{}, {}}
		mutexes [2]sync.Mutex
	)
	err := c.scan(ctx, func(ctx context.Context, side int, conn *pgx.Conn, piece string) (total int64, err error) {
		err = c.tables[side].read(ctx, conn, c.digestSQL(c.tables[side], piece), func(row [][]byte) error {
			mutexes[side].Lock()
			defer mutexes[side].Unlock()
			rows, err := digests[side].add(row)
			total += rows
			return err
		})
		return total, err
	})
	return digests, err
}

// suspects are the buckets that differ.
type suspects struct {
	buckets []int64
	// rows are in those buckets, on both sides together. Finding them means reading scanned on one.
	rows, scanned int64
}

func mismatch(digests [2]digest) suspects {
	found := suspects{scanned: max(digests[source].rows(), digests[target].rows())}
	for side, own := range digests {
		for number, b := range own {
			// A bucket that both sides have is taken from the source.
			if other := digests[1-side][number]; b != other && (side == source || other.rows == 0) {
				found.buckets = append(found.buckets, number)
				found.rows += b.rows + other.rows
			}
		}
	}
	return found
}
