//go:build bench

package tests

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

const (
	manyTables = 3000
	// manyTablesScript spreads inserts over all tables, with more for the two that are changed.
	manyTablesScript = `\set drawn random(1, %[1]d + 60)
\set table CASE WHEN :drawn > %[1]d THEN 1 + :drawn %% 2 ELSE :drawn END
INSERT INTO t:table DEFAULT VALUES`
	// aftermath is how long lag still counts towards a change that has arrived.
	aftermath = 5 * time.Second
	idleTime  = 30 * time.Second
)

// BenchmarkManyTables measures what a change to one table costs the others, and what an idle run costs the source.
func BenchmarkManyTables(b *testing.B) {
	r := newRigWith(b, map[string]string{"track_commit_timestamp": "on"}, map[string]string{"track_commit_timestamp": "on"})
	p := r.pairFor(pgtest.NewDatabase(b, r.source))
	runSQL(b, p.source, inBatches(manyTables,
		"EXECUTE format('CREATE TABLE t%s (id serial PRIMARY KEY, written timestamptz DEFAULT clock_timestamp())', g)"), "ANALYZE")
	run := p.run()
	p.cli("wait", "--timeout", "15m").requireExit(0)
	const senderSQL = "SELECT coalesce(active_pid, 0) FROM pg_replication_slots WHERE slot_name = $1"
	sender := p.source.Int(senderSQL, p.config.Name)

	stopTraffic := startTraffic(b, p.source, "--client=2", fmt.Sprint("--rate=", steadyRate), "--file", tempFile(b, fmt.Sprintf(manyTablesScript, manyTables)))
	// Each table's first change costs both ends a look at the catalog.
	time.Sleep(3 * aftermath)
	target := p.target.Connect()
	spans := []span{
		during("before", func() { time.Sleep(aftermath) }),
		during("create-table", func() {
			p.source.Exec("CREATE TABLE added (id serial PRIMARY KEY); INSERT INTO added DEFAULT VALUES")
			awaitStreamed(b, target, "added")
		}),
		during("add-column", func() {
			p.source.Exec("ALTER TABLE t1 ADD note text; INSERT INTO t1 (note) VALUES ('new')")
			awaitTrue(b, target, "SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 't1'::regclass AND attname = 'note')")
			awaitTrue(b, target, "SELECT count(note) > 0 FROM t1")
		}),
		during("resync", func() {
			p.target.Exec("INSERT INTO t2 VALUES (-1)")
			p.cli("resync", "t2").requireExit(0)
			awaitTrue(b, target, "SELECT NOT EXISTS (SELECT FROM t2 WHERE id < 0)")
			awaitStreamed(b, target, "t2")
		}),
	}
	stopTraffic()
	p.waitFor(run)
	sameSender := sender == p.source.Int(senderSQL, p.config.Name)

	withRun := r.idleShare()
	run.stop()
	alone := r.idleShare()
	require.Equal(b, contents(p.source), contents(p.target))

	fmt.Println(b.Name())
	reportLags(b, p.target, spans)
	fmt.Printf("  the walsender stayed the same: %t\n", sameSender)
	fmt.Printf("  an idle run costs the source %.2f%% of a core, beyond its own %.2f%%\n", 100*(withRun-alone), 100*alone)
	b.ReportMetric(100*(withRun-alone), "idle-%core")
	b.ReportMetric(0, "ns/op")
}

// awaitStreamed waits until the table is ready. Polling the status of every table would add to the lag.
func awaitStreamed(b *testing.B, target *pgx.Conn, table string) {
	awaitTrue(b, target, "SELECT EXISTS (SELECT FROM pgratchet.object WHERE state = 'ready' AND name = "+pg.Literal(table)+")")
}

// span is the time from a change until the end of its aftermath.
type span struct {
	name     string
	from, to time.Time
}

func during(name string, change func()) span {
	from := time.Now()
	change()
	time.Sleep(aftermath)
	return span{name, from, time.Now()}
}

// reportLags prints the worst lag of the tables that were not changed: from a row's INSERT on the source to its commit on the target.
func reportLags(b *testing.B, target *pgtest.Database, spans []span) {
	runSQL(b, target, "CREATE TABLE arrival (written timestamptz, lag interval)", inBatches(manyTables-2,
		"EXECUTE format('INSERT INTO arrival SELECT written, pg_xact_commit_timestamp(xmin) - written FROM t%s', g + 2)"))
	const within = " FROM arrival WHERE written BETWEEN $1 AND $2"
	for _, s := range spans {
		worst := target.Int("SELECT (1000 * extract(epoch FROM max(lag)))::bigint"+within, s.from, s.to)
		seconds := s.to.Sub(s.from).Seconds()
		rate := float64(target.Int("SELECT count(*)"+within, s.from, s.to)) / seconds
		fmt.Printf("  %-15s worst lag %5d ms   over %4.1f s, at %3.0f transactions a second\n", s.name, worst, seconds, rate)
		b.ReportMetric(float64(worst), "worst-ms-"+s.name)
	}
}

// idleShare returns the share of one core that all of the source's processes take.
func (r *rig) idleShare() float64 {
	idle := r.measure(func() *process {
		time.Sleep(idleTime)
		return nil
	})
	return idle.source.Seconds() / idle.wall.Seconds()
}
