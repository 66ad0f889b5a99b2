package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// deployment makes one object of each common kind on changingTable.
const deployment = `CREATE INDEX by_a ON item (a); ALTER TABLE item ALTER a SET DEFAULT 'b', ADD CONSTRAINT counted CHECK (n >= 0);
	CREATE VIEW items AS SELECT id FROM item;
	CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
	CREATE TRIGGER pass BEFORE INSERT ON item FOR EACH ROW EXECUTE FUNCTION pass();`

func (p *pair) driftKinds() (kinds []string) {
	for _, drift := range p.status().Drift {
		kinds = append(kinds, drift.Kind)
	}
	return kinds
}

// pg_monitor stands for an owner that both servers have.
const (
	letMonitorCreate = "DO $$ BEGIN EXECUTE format('GRANT CREATE ON DATABASE %I TO pg_monitor', current_database()); END $$;"
	createAsMonitor  = "SET ROLE pg_monitor; CREATE EXTENSION tcn; RESET ROLE;"
)

func TestSchemaNoneLeavesADeploymentAsDrift(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(changingTable)
	run := p.replicate("--schema", "none")
	p.source.Exec(deployment)
	p.waitFor(run)
	require.ElementsMatch(t, []string{"index", "default", "constraint", "view", "function", "trigger"}, p.driftKinds())
	require.Contains(t, p.cli("cutover").requireExit(3).stderr.String(), "--allow-drift")
	p.applyDrift()
	p.requireSameAfterCutover(run)
}

func TestWhatTheUserMadeOnTheTargetIsLeftAlone(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(changingTable + deployment + "CREATE FUNCTION one() RETURNS int RETURN 1; INSERT INTO item DEFAULT VALUES")
	run := p.replicate()
	p.target.Exec(`CREATE INDEX mine ON item (n); CREATE VIEW report AS SELECT n, one() FROM item; COMMENT ON VIEW report IS 'mine';
		CREATE OR REPLACE VIEW items AS SELECT id FROM item WHERE id > 5; DROP INDEX by_a`)
	p.source.Exec("ALTER TABLE item ALTER n TYPE bigint; DROP FUNCTION one; DROP FUNCTION pass CASCADE; UPDATE item SET n = 5000000000")
	p.waitFor(run)

	require.Equal(t, "5000000000|1|mine", p.target.Text("SELECT *, obj_description('report'::regclass) FROM report"))
	require.ElementsMatch(t, []string{"item_pkey", "by_a", "mine"}, p.target.Texts("SELECT indexname FROM pg_indexes WHERE tablename = 'item'"))
	require.True(t, p.target.Bool("SELECT to_regproc('pass') IS NULL"))
	require.Equal(t, []string{"view"}, p.driftKinds())
	requireOneLife(run)
}

func TestSlowBuildHoldsUpNobodyAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]string{
		"index": "CREATE UNIQUE INDEX slow ON item (gated(id))",
		"check": "ALTER TABLE item ADD CHECK (gated(id) > 0)",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			p.source.Exec(changingTable + `INSERT INTO item DEFAULT VALUES; CREATE FUNCTION gated(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
				'BEGIN WHILE id = 1 AND NOT pg_try_advisory_xact_lock_shared(1) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN id; END'`)
			run := p.replicate()
			open := hold(t, p.target, "SELECT pg_advisory_xact_lock(1)")
			p.source.Exec(build)
			p.target.Await(`SELECT count(*) > 0 FROM pg_stat_activity
				WHERE datname = current_database() AND wait_event = 'PgSleep' AND query ~ 'CONCURRENTLY|VALIDATE'`)
			p.source.Exec("INSERT INTO item DEFAULT VALUES")
			p.target.Await("SELECT count(*) = 2 FROM item")

			run.kill()
			p.target.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query ~ '^(CREATE|ALTER)'")
			open()
			p.replicate()
			p.requireSameDatabase()
		})
	}
}

func TestRefusedChangeHoldsBackOnlyItsTable(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(changingTable + "CREATE TABLE other (id int PRIMARY KEY)")
	run := p.replicate()
	p.target.Exec("ALTER TABLE item ADD twice int GENERATED ALWAYS AS (2 * n) STORED")
	p.source.Exec("ALTER TABLE item ALTER n TYPE bigint; INSERT INTO item (n) VALUES (5000000000)")
	run.awaitLog("a change cannot be followed")
	p.source.Exec("INSERT INTO other VALUES (1)")
	p.target.Await("SELECT count(*) = 1 FROM other")

	p.target.Exec("ALTER TABLE item DROP twice")
	p.waitFor(run)
	p.requireSameDatabase()
	requireOneLife(run)
}

func TestWhatTheRoleMayNotDoIsDriftAndStopsNoRows(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	role := p.useTargetRole()
	p.source.Exec("CREATE ROLE " + role)
	p.onBoth("GRANT CREATE ON SCHEMA public TO " + role)
	p.source.Exec("SET ROLE " + role + ";" + changingTable)
	run := p.replicate()
	p.source.Exec(`CREATE TABLE administrators (id serial PRIMARY KEY); INSERT INTO administrators DEFAULT VALUES;
		CREATE FOREIGN DATA WRAPPER wrapper; ALTER TABLE item ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; INSERT INTO item DEFAULT VALUES`)
	p.waitFor(run)
	p.source.Exec("INSERT INTO item DEFAULT VALUES")
	p.requireEqual()
	require.Subset(t, p.driftKinds(), []string{"owner", "foreign data wrapper"})
	report := p.verifyReport(3)
	run.stop()
	for _, drift := range report.Schema {
		p.target.Exec(drift.SQL)
	}
	p.requireSameDatabase()
}

func TestSchemaPublicIsFollowedLikeAnyOther(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(changingTable)
	run := p.replicate("--on-drop", "follow")
	const schemas = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg' ORDER BY 1"
	for _, change := range []string{"ALTER SCHEMA public RENAME TO legacy", "CREATE SCHEMA public;" + changingTable, "DROP SCHEMA public CASCADE"} {
		p.source.Exec(change)
		p.writeEverywhere()
		p.waitFor(run)
		require.Equal(t, p.source.Texts(schemas), p.target.Texts(schemas), change)
		p.requireSameDatabase()
	}
}

func TestExtensionsMembersAreFollowed(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(changingTable + "CREATE EXTENSION tcn; CREATE FUNCTION one() RETURNS int RETURN 1")
	run := p.replicate()
	const members = "SELECT objid::regproc::text FROM pg_depend WHERE deptype = 'e' AND objid >= 16384 ORDER BY 1"
	for _, change := range []string{"ADD", "DROP"} {
		p.source.Exec("ALTER EXTENSION tcn " + change + " FUNCTION one()")
		p.waitFor(run)
		require.Equal(t, p.source.Texts(members), p.target.Texts(members))
		require.EqualValues(t, 1, p.target.Int("SELECT one()"))
	}
}

func TestIdentityThatTheTargetRefusesIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec("CREATE TABLE item (id int PRIMARY KEY)")
	run := p.replicate()
	p.target.Exec("CREATE VIEW item_id_seq AS SELECT")
	p.source.Exec("ALTER TABLE item ALTER id ADD GENERATED ALWAYS AS IDENTITY")
	run.awaitLog("the target refuses to make its column an identity")

	p.target.Exec("DROP VIEW item_id_seq")
	p.target.Await("SELECT EXISTS (SELECT FROM pgratchet.object WHERE name = 'item_id_seq')")
	p.requireSameAfterCutover(run)
}

func TestNewExtensionHasTheSourcesOwner(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(changingTable + letMonitorCreate)
	p.target.Exec(letMonitorCreate)
	run := p.replicate()
	p.source.Exec(createAsMonitor)
	p.waitFor(run)
	require.Equal(t, "pg_monitor", p.target.Text("SELECT extowner::regrole::text FROM pg_extension WHERE extname = 'tcn'"))
	require.Empty(t, p.verifyReport(0).Uncompared)
}

func TestUnaskedRetryThatMeetsALockHoldsNothingBack(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(changingTable)
	run := p.replicate("--log-level", "debug")
	p.target.Exec("INSERT INTO item (id, n) VALUES (-1, -1)")
	p.source.Exec("ALTER TABLE item ADD CONSTRAINT counted CHECK (n >= 0)")
	p.waitFor(run)
	holdLocks(t, p.target, "LOCK item IN SHARE MODE")
	run.awaitLog("put off a retry that met a lock")
	p.target.Await("SELECT converged_lsn >= $1::text::pg_lsn FROM pgratchet.convergence", p.source.Text("SELECT pg_logical_emit_message(true, 'test', '')"))
}

func TestChangeThatWaitsForAReaderOfTheTargetSaysSo(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(changingTable)
	run := p.replicate()
	release := holdLocks(t, p.target, "SELECT FROM item")
	p.source.Exec("ALTER TABLE item ADD CONSTRAINT counted CHECK (n >= 0)")
	run.awaitLog("constraint counted of table public.item waits for another session's lock")
	p.source.Exec("INSERT INTO item DEFAULT VALUES")
	p.target.Await("SELECT count(*) = 1 FROM item")
	release()
	p.waitFor(run)
	p.requireSameDatabase()
}

func TestWhatTheUserMadeOutlivesWhatItStandsOn(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(changingTable + `INSERT INTO item DEFAULT VALUES; CREATE VIEW wide AS SELECT id, a FROM item;
		CREATE TABLE event (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE event_new PARTITION OF event FOR VALUES FROM (10) TO (20)`)
	run := p.replicate("--on-drop", "follow")
	p.target.Exec(`CREATE VIEW letters AS SELECT a FROM wide; CREATE MATERIALIZED VIEW numbers AS SELECT n FROM item;
		CREATE TABLE archive PARTITION OF event FOR VALUES FROM (0) TO (10); INSERT INTO archive VALUES (1);
		CREATE TABLE report (id int PRIMARY KEY); INSERT INTO report VALUES (2)`)
	p.source.Exec(`DROP VIEW wide; CREATE VIEW wide AS SELECT id FROM item; ALTER TABLE item ALTER n TYPE bigint;
		DROP TABLE event; CREATE TABLE report (id int PRIMARY KEY); INSERT INTO report VALUES (3)`)
	p.waitFor(run)
	require.Equal(t, "a|0|1|2", p.target.Text("SELECT * FROM letters, numbers, archive, report"))
	require.Contains(t, p.status().Unreplicated[0].Cause, "already holds rows")

	p.target.Exec("ALTER TABLE report RENAME TO mine; ALTER INDEX report_pkey RENAME TO mine_pkey")
	p.waitFor(run)
	require.EqualValues(t, 3, p.target.Int("TABLE report"))
	require.Empty(t, p.driftKinds())
	p.target.Exec("ALTER TABLE report SET UNLOGGED; GRANT SELECT ON report TO PUBLIC")
	require.ElementsMatch(t, []string{"option", "grant"}, p.driftKinds())
	requireOneLife(run)
}

func TestRepairPassesANotNullThatIsNotValid(t *testing.T) {
	t.Parallel()
	p := newPairSince(t, 18, nil)
	if p.target.Server.Install().Major < 18 {
		p = newPairOn(t, p.source.Server, p.source.Server)
	}
	p.source.Exec(changingTable + "INSERT INTO item (n) VALUES (NULL)")
	run := p.replicate("--pg-bin", p.source.Server.Install().BinDir)
	for _, change := range []string{"ADD CONSTRAINT known NOT NULL n NOT VALID", "ADD token uuid DEFAULT gen_random_uuid()"} {
		p.source.Exec("ALTER TABLE item " + change)
		p.waitFor(run)
	}
	p.requireSameDatabase()
}

func TestTheTargetsOwnTypesAndOptionsAreNamed(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(changingTable + "CREATE EXTENSION tcn")
	p.target.Exec(letMonitorCreate + createAsMonitor)
	p.replicate()
	p.target.Exec("ALTER TABLE item ALTER n TYPE bigint, ADD extra text; ALTER SEQUENCE item_id_seq AS bigint")
	require.Equal(t, []string{
		"the target's own definition of column public.item.extra", "the target's own definition of column public.item.n",
		"the target's own options of sequence public.item_id_seq", "the target's own owner of extension tcn",
	}, p.verifyReport(0).Uncompared)
	p.cli("cutover").requireExit(0)
}

// A stop can come before the ledger has learnt where the target keeps what was just made.
func TestRecordsWithoutAnAddressMoveWithTheirSchema(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(`CREATE SCHEMA shop; CREATE TABLE shop.item (id int PRIMARY KEY); CREATE VIEW shop.report AS SELECT 1 AS one;
		CREATE SCHEMA tools; CREATE VIEW tools.report AS SELECT 1 AS one`)
	run := p.run()
	p.waitFor(run)
	run.stop()
	p.target.Exec("UPDATE pgratchet.ledger SET target_oid = 0 WHERE class = 'VIEW'")
	p.source.Exec(`ALTER SCHEMA shop RENAME TO store; DROP VIEW store.report; CREATE VIEW store.report AS SELECT 2 AS two;
		ALTER SCHEMA tools RENAME TO helpers; DROP VIEW helpers.report; CREATE VIEW helpers.report AS SELECT 2 AS two`)
	p.waitFor(p.run())
	p.requireSameDatabase()
}
