package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/subscriber"
)

// verify runs `pgratchet verify`, requires the exit code, and returns what it printed.
func (p *pair) verify(code int, flags ...string) string {
	p.t.Helper()
	return p.cli(append([]string{"verify"}, flags...)...).requireExit(code).stdout.String()
}

func (p *pair) verifyReport(code int, flags ...string) subscriber.VerifyReport {
	p.t.Helper()
	return decode[subscriber.VerifyReport](p.cli(append([]string{"verify", "--json"}, flags...)...), code)
}

func TestVerifyRaisesNoFalseAlarmUnderPgbench(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	runClient(t, p.source, "pgbench", "--initialize", "--quiet")
	p.source.Exec("ALTER TABLE pgbench_history ADD id serial PRIMARY KEY")
	p.replicate()
	stop := startTraffic(t, p.source, "--client=2", "--rate=200")
	var rows []int64
	for range 20 {
		for _, table := range p.verifyReport(0).Tables {
			if table.Name.Name == "pgbench_history" {
				rows = append(rows, table.Rows)
			}
		}
	}
	stop()
	require.Less(t, rows[0], rows[19], "the source was not written meanwhile")
}

func TestVerifyNamesAndRepairsThreeRowsInAMillion(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(`CREATE TABLE account (id int, balance int); INSERT INTO account SELECT n, 0 FROM generate_series(1, 1000000) AS n;
		ALTER TABLE account ADD PRIMARY KEY (id);` + createItems)
	run := p.replicate()
	copied := object(p.status(), "account")
	stop := p.startWriting(100, "UPDATE account SET balance = balance + 1 WHERE id = 5;"+addItems)
	p.target.Exec("UPDATE account SET balance = 7 WHERE id = 123456; DELETE FROM account WHERE id = 654321; INSERT INTO account VALUES (1000001, 0)")

	found := p.verify(3)
	for _, line := range []string{
		"table public.account: 1 missing, 1 extra, 1 different, of 1000000 rows",
		"different id=123456\n    balance: source \"0\", target \"7\"", "missing id=654321", "extra id=1000001",
	} {
		require.Contains(t, found, line)
	}
	repaired := p.verifyReport(0, "--repair").Repaired
	require.Len(t, repaired, 1)
	require.Len(t, repaired[0].Differences, 3)

	stop()
	p.wait()
	require.Equal(t, contents(p.source), contents(p.target))
	require.Equal(t, copied, object(p.status(), "account"), "the table was copied again")
	require.True(t, run.alive())
}

func TestVerifyAndRepairKeylessTables(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(keylessLog + `; CREATE TABLE tally (mark text); ALTER TABLE tally REPLICA IDENTITY FULL; INSERT INTO tally VALUES ('x'), ('x'), ('x')`)
	p.replicate("--keyless", "inserts")
	stop := p.startWriting(100, "INSERT INTO log VALUES ('more'); INSERT INTO tally VALUES ('y')")
	p.verify(0)

	p.source.Exec("UPDATE log SET line = 'edited' WHERE line = 'first'")
	p.target.Exec("INSERT INTO tally VALUES ('x'), ('x')")
	found := p.verify(3)
	for _, line := range []string{"missing (edited)", "extra (first)", "extra (x) (2 times)"} {
		require.Contains(t, found, line)
	}
	require.Contains(t, p.verify(0, "--repair"), "After repairing 2 tables")
	stop()
	p.requireEqual()
}

func TestVerifyAndRepairKeepToAPublication(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	// PostgreSQL 14 has no row filters, so there only the other table is left out.
	filter, published := " WHERE (id % 2 = 0)", "5"
	if p.source.Server.Install().Major < 15 {
		filter, published = "", "10"
	}
	p.source.Exec(createItems + addItems + "CREATE TABLE other (id int PRIMARY KEY); CREATE PUBLICATION handed FOR TABLE item" + filter)
	p.replicate("--publication", "handed")
	require.Contains(t, p.verify(0), "equal: 1 table, "+published+" rows")

	p.target.Exec("DELETE FROM item WHERE id = 2; INSERT INTO item VALUES (3) ON CONFLICT DO NOTHING")
	require.Contains(t, p.verify(3), "missing id=2")
	p.verify(0, "--repair")
	require.Equal(t, published, p.target.Text("SELECT count(*) FROM item"))
}

func TestVerifyComparesATableAgainThatIsTruncatedMeanwhile(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + addItems + "CREATE TABLE big (id int PRIMARY KEY); INSERT INTO big SELECT generate_series(1, 5000)")
	p.replicate()
	// With one job the larger table goes first, and it waits here after both snapshots are taken.
	release := hold(t, p.target, "LOCK TABLE big")
	verify := p.cli("verify", "--jobs", "1")
	awaitLockWaiter(t, p.target, "big")
	p.source.Exec("TRUNCATE item; INSERT INTO item DEFAULT VALUES")
	p.target.Await("SELECT count(*) = 1 FROM item")
	release()
	require.Contains(t, verify.requireExit(0).stdout.String(), "equal: 2 tables, 5001 rows")
}

func TestAKilledVerifysHoldLapses(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + addItems)
	p.replicate()
	// The hold is stored but cannot be granted, so verify is killed while it has one.
	p.target.Exec(`CREATE FUNCTION pgratchet.stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
		CREATE TRIGGER stall BEFORE UPDATE ON pgratchet.hold FOR EACH ROW EXECUTE FUNCTION pgratchet.stall()`)
	release := hold(t, p.target, "SELECT pg_advisory_xact_lock(1)")
	verify := p.cli("verify")
	p.awaitGate()
	verify.kill()
	release()

	p.source.Exec(addItems)
	p.target.Await("SELECT count(*) = 20 FROM item")
	require.True(t, p.target.Bool("SELECT expires_at < now() FROM pgratchet.hold"), "apply went on while it was held")
	p.verify(0)
}

func TestVerifyWithoutASubscription(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(createItems + addItems)
	require.Equal(t, "equal: 1 table, 10 rows, 1 sequence\n", p.verify(0))

	p.target.Exec("DELETE FROM item WHERE id = 4")
	report := p.verifyReport(3)
	require.False(t, report.Equal)
	require.Equal(t, []string{"4"}, report.Tables[0].Differences[0].Key)
	require.Equal(t, compare.Missing, report.Tables[0].Differences[0].Kind)
	p.verify(0, "--repair")
	require.Equal(t, contents(p.source), contents(p.target))

	p.source.Exec("SELECT nextval('item_id_seq')")
	require.Contains(t, p.verify(3), "sequence public.item_id_seq: behind, source 11, target 10")
	require.Empty(t, p.footprint())
}

func TestVerifyWithAStoppedRun(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + addItems)
	p.stopAndRelease(p.replicate())
	p.verify(0)

	p.target.Exec("DELETE FROM item WHERE id = 4")
	require.Contains(t, p.verify(3), "missing id=4")

	p.source.Exec(addItems)
	requireRefusal(t, p.cli("verify"), 1, "has changes left to apply", "pgratchet run")
	requireRefusal(t, p.cli("verify", "--repair"), 1, "has changes left to apply", "pgratchet run")

	p.source.Exec("ALTER TABLE item RENAME TO article")
	requireRefusal(t, p.cli("verify"), 1, "public.item has changed on the source", "pgratchet run")

	p.config.Name = "mistaken"
	requireRefusal(t, p.cli("verify", "--repair"), 1, "has no subscription named mistaken", p.source.Name)
}

func TestVerifyReportsWhatTheSchemaLacks(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + "CREATE INDEX newest ON item (id DESC); CREATE VIEW few AS SELECT id FROM item; GRANT SELECT ON item TO PUBLIC")
	p.replicate()
	p.target.Exec("DROP INDEX newest; DROP VIEW few; REVOKE SELECT ON item FROM PUBLIC")

	found := p.verify(3)
	for _, line := range []string{"index public.newest: missing on the target", "view public.few: missing on the target", "GRANT SELECT"} {
		require.Contains(t, found, line)
	}
	for _, drift := range p.verifyReport(0, "--allow-drift").Schema {
		p.target.Exec(drift.SQL)
	}
	p.verify(0)
}
