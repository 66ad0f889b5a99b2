package tests

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
)

const twoTables = `CREATE TABLE a (id int PRIMARY KEY, v text); INSERT INTO a SELECT generate_series(1, 100);
	CREATE TABLE z (LIKE a INCLUDING ALL); INSERT INTO z TABLE a;`

// asPatientApplication runs a statement on the source, which fails if it is blocked for good.
func (p *pair) asPatientApplication(sql string) {
	p.t.Helper()
	conn := p.source.Connect()
	require.NoError(p.t, pg.Script(p.t.Context(), conn, "SET lock_timeout = '20s'"))
	require.NoError(p.t, pg.Script(p.t.Context(), conn, sql))
}

func TestVerifyGivesWayToAConcurrentIndex(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(twoTables)
	p.replicate()
	release := hold(t, p.target, "LOCK TABLE z")
	verify := p.cli("verify", "--allow-drift")
	awaitLockWaiter(t, p.target, "z")
	p.asPatientApplication("CREATE INDEX CONCURRENTLY ON a (v)")
	release()
	require.Contains(t, verify.requireExit(0).stdout.String(), "2 tables")
}

func TestRepairLocksNoSourceTableWhileTheTargetStalls(t *testing.T) {
	t.Parallel()
	for name, live := range map[string]bool{"streaming": true, "without a subscription": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			if live {
				p.source.Exec(twoTables)
				p.replicate()
			} else {
				p.onBoth(twoTables)
			}
			p.target.Exec("DELETE FROM a WHERE id = 5; DELETE FROM z WHERE id = 5")
			open := p.gateCopy("z", "id = 5")
			verify := p.cli("verify", "--repair", "--allow-drift")
			p.awaitGate()
			p.asPatientApplication("BEGIN; LOCK a; LOCK z; COMMIT")
			open()
			verify.requireExit(0)
			require.Equal(t, contents(p.source), contents(p.target))
		})
	}
}

func TestRepairTakesALockedTableAfterTheOthers(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(twoTables)
	p.target.Exec("DELETE FROM a WHERE id = 5; DELETE FROM z WHERE id = 5")
	// Reading passes this lock, and repairing waits for it.
	release := hold(t, p.target, "LOCK a IN SHARE MODE")
	verify := p.cli("verify", "--repair")
	awaitLockWaiter(t, p.target, "a")
	unlock := hold(t, p.source, "LOCK a")
	release()
	p.target.Await("SELECT count(*) = 100 FROM z")
	unlock()
	verify.requireExit(0)
	require.Equal(t, contents(p.source), contents(p.target))
}

func TestVerifyFollowsTablesThatAreDroppedOrRenamedMeanwhile(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(twoTables + "CREATE TABLE big (id int PRIMARY KEY); INSERT INTO big SELECT generate_series(1, 5000); ANALYZE")
	p.replicate()
	release := hold(t, p.target, "LOCK TABLE big")
	verify := p.cli("verify", "--jobs", "1")
	awaitLockWaiter(t, p.target, "big")
	p.asPatientApplication("DROP TABLE a; ALTER TABLE z RENAME TO y")
	release()
	require.Contains(t, verify.requireExit(0).stdout.String(), "equal: 2 tables, 5100 rows")
}

func TestATableThatIsAlwaysTruncatedKeepsNoOtherFromItsRepair(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(twoTables)
	p.replicate()
	p.target.Exec("DELETE FROM z WHERE id = 5")
	defer keepDoing(t, p.source.URL, 20*time.Millisecond, func(conn *pgx.Conn) error { return pg.Script(t.Context(), conn, "TRUNCATE a") })()
	p.cli("verify", "--repair")
	p.target.Await("SELECT count(*) = 100 FROM z")
}
