package tests

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/subscriber"
)

func TestFirstCopyGivesWayAndKeepsItsRanges(t *testing.T) {
	t.Parallel()
	for name, migrate := range map[string]func(*pair){
		"lock":             func(p *pair) { p.asPatientApplication("BEGIN; LOCK big; COMMIT") },
		"concurrent index": func(p *pair) { p.source.Exec("CREATE INDEX CONCURRENTLY ON big (id)") },
		"new column": func(p *pair) {
			p.asPatientApplication("ALTER TABLE big ADD level int")
			p.awaitStatus("the SQL to run", func(s *subscriber.StatusReport) bool { return s.NeededSQL != "" })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, run, open := newHalfCopy(t)
			p.awaitReady("small")
			p.target.Await("SELECT count(*) FILTER (WHERE id <= 8000) = 8000 FROM big")
			written := p.target.Texts(rowsAsWritten)
			migrate(p)
			run.awaitLog("gave way to pid")
			p.churn()
			open()
			if sql := p.status().NeededSQL; sql != "" {
				p.target.Exec(sql)
			}
			p.requireEqual()
			require.Equal(t, written, p.target.Texts(rowsAsWritten))
			requireOneLife(run)
		})
	}
}

func TestCopySaysWhichTableItWaitsFor(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.onBoth(createItems + "CREATE TABLE first (id int PRIMARY KEY); CREATE TABLE locked (id int PRIMARY KEY)")
	p.source.Exec("INSERT INTO first SELECT generate_series(1, 5000); INSERT INTO locked SELECT generate_series(1, 1000); ANALYZE")
	begin := hold(t, p.target, "LOCK first IN SHARE MODE")
	run := p.run("--schema", "none", "--table-jobs", "1")
	awaitLockWaiter(t, p.target, "first")
	release := hold(t, p.source, "LOCK locked")
	begin()
	run.awaitLog("table public.locked is locked on the source")
	p.awaitReady("item")
	release()
	p.requireEqual()
}

func TestRepairGivesWayToTheNextMigration(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec("CREATE TABLE orders (id int PRIMARY KEY, total int); INSERT INTO orders SELECT g, g FROM generate_series(1, 1000) g")
	run := p.replicate()
	open := p.gateCopy("orders", "total = 50000")
	p.source.Exec("ALTER TABLE orders ALTER total TYPE int USING total * 100")
	p.awaitGate()
	p.asPatientApplication("ALTER TABLE orders ADD extra int")
	open()
	p.requireEqual()
	requireOneLife(run)
}

func TestTableThatIsAlwaysTruncatedBecomesReady(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(createItems + "CREATE TABLE staging (id int PRIMARY KEY)")
	stop := keepDoing(t, p.source.URL, 5*time.Millisecond, func(conn *pgx.Conn) error {
		return pg.Script(t.Context(), conn, "TRUNCATE staging; INSERT INTO staging VALUES (1), (2); DELETE FROM staging WHERE id = 1")
	})
	run := p.replicate("--schema", "none")
	p.cli("resync", "staging").requireExit(0)
	p.requireStreaming()
	p.waitFor(run)
	stop()
	p.requireEqual()
	requireOneLife(run)
}
