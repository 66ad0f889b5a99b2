//go:build soak

package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

func TestSoakFaults(t *testing.T) { survive(t, 500) }

func TestSoakLargeCopyResumes(t *testing.T) {
	const rows = 5_000_000
	p := newPair(t)
	p.onBoth("CREATE TABLE big (id int NOT NULL, note text)")
	p.source.Exec("INSERT INTO big SELECT id, 'row ' || id FROM generate_series(1, $1::int) id", rows)
	p.source.Exec("ALTER TABLE big ADD PRIMARY KEY (id); ANALYZE big")
	open := p.gateCopy("big", "id > 4100000")
	run := p.run("--schema", "none")
	p.awaitStatus("80% of the rows", func(s *subscriber.StatusReport) bool { return object(s, "big").RowsCopied >= rows*80/100 })
	run.kill()
	kept := object(p.status(), "big").RowsCopied
	open()
	// The counter takes in rows that were rolled back, and is complete once their sessions have gone.
	written := func(atLeast int64) int64 {
		const inserted = "SELECT pg_stat_get_tuples_inserted('big'::regclass)"
		p.target.Await("SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgratchet'")
		p.target.Await(inserted+" >= $1", atLeast)
		return p.target.Int(inserted)
	}
	first := written(kept)

	run = p.run("--schema", "none")
	p.requireEqual()
	run.stop()
	second := written(first+rows-kept) - first
	t.Logf("%d rows were kept; the second run wrote %d, of which the first had written %d", kept, second, first+second-rows)
	require.Less(t, second, int64(rows*20/100))
}
