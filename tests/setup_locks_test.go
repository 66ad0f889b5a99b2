package tests

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// impatient makes the application fail if pgratchet keeps it waiting.
const impatient = "SET lock_timeout = '20s'; "

const firstAndLast = "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE z (id int PRIMARY KEY);"

// forEachNumber runs SQL with each number up to count in the place of its %1$s, a few in each transaction.
func forEachNumber(database *pgtest.Database, count int, sql string) {
	database.Exec(fmt.Sprintf(`DO $$ BEGIN FOR n IN 1..%d LOOP
		EXECUTE format(%s, n); IF n %% 20 = 0 THEN COMMIT; END IF; END LOOP; END $$`, count, pg.Literal(sql)))
}

// schemaOf prints a database's schema with the target's pg_dump, less what differs from run to run.
func (p *pair) schemaOf(database *pgtest.Database) []string {
	p.t.Helper()
	text, err := p.target.Server.Command(p.t.Context(), "pg_dump", "--schema-only", "--no-publications", "--exclude-schema=pgratchet", database.URL).Output()
	require.NoError(p.t, err)
	return strings.Split(regexp.MustCompile(`(?m)^(--|\\(un)?restrict).*\n`).ReplaceAllString(string(text), ""), "\n\n")
}

// newTwinPair has two private servers of one version, so that their dumps can be compared.
func newTwinPair(t *testing.T, settings map[string]string) *pair {
	options := pgserver.Options{Settings: settings}
	return newPairOn(t, pgtest.Private(t, pgtest.Source(t), options), pgtest.Private(t, pgtest.Source(t), options))
}

// tangledSchema has dependencies in both directions between hot, other relations, and what is no relation.
const tangledSchema = `
CREATE EXTENSION hstore;
CREATE SCHEMA shop;
CREATE TYPE shop.mood AS ENUM ('calm', 'busy');
CREATE DOMAIN shop.amount AS int CHECK (VALUE > 0);
CREATE SEQUENCE shop.ticket;
CREATE TABLE shop.early (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, hot int);
CREATE TABLE shop.hot (id serial PRIMARY KEY, mood shop.mood, amount shop.amount, tags hstore, ticket bigint DEFAULT nextval('shop.ticket'),
	early int REFERENCES shop.early);
ALTER TABLE shop.early ADD FOREIGN KEY (hot) REFERENCES shop.hot;
CREATE FUNCTION shop.sound(shop.hot) RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT true';
ALTER TABLE shop.hot ADD CHECK (shop.sound(hot));
CREATE TYPE shop.wrapped AS (inside shop.hot);
CREATE TABLE shop.archive (id int PRIMARY KEY, was shop.wrapped[]);
CREATE TABLE shop.heir (PRIMARY KEY (id)) INHERITS (shop.archive);
CREATE VIEW shop.grouped AS SELECT id, mood FROM shop.hot GROUP BY id;
CREATE VIEW shop.on_top AS SELECT id FROM shop.grouped;
CREATE VIEW shop.both AS SELECT e.id, e.hot FROM shop.early e JOIN shop.hot h ON h.id = e.hot GROUP BY e.id;
CREATE MATERIALIZED VIEW shop.kept AS TABLE shop.on_top;
CREATE UNIQUE INDEX ON shop.kept (id);
CREATE FUNCTION shop.touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER touch BEFORE INSERT ON shop.hot FOR EACH ROW EXECUTE FUNCTION shop.touch();
CREATE TABLE shop.event (id int PRIMARY KEY, hot int REFERENCES shop.hot) PARTITION BY RANGE (id);
CREATE TABLE shop.event1 PARTITION OF shop.event FOR VALUES FROM (0) TO (10);
CREATE INDEX ON shop.event (hot);
CREATE STATISTICS shop.related ON mood, (amount + 1) FROM shop.hot;
ALTER STATISTICS shop.related SET STATISTICS 50;
COMMENT ON STATISTICS shop.related IS 'go together';
ALTER TABLE shop.hot ENABLE ROW LEVEL SECURITY;
CREATE POLICY calm ON shop.hot USING (shop.sound(hot));
GRANT USAGE ON SCHEMA shop TO pg_monitor;
GRANT SELECT ON shop.hot, shop.grouped, shop.ticket TO pg_monitor;
GRANT UPDATE (mood) ON shop.hot TO PUBLIC;
COMMENT ON COLUMN shop.hot.mood IS 'of the day';
ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT INSERT ON TABLES TO pg_monitor;
`

func TestFirstDumpGivesWayAndItsPiecesMakeTheWholeSchema(t *testing.T) {
	t.Parallel()
	for _, locked := range []string{"shop.hot", "shop.event1"} {
		t.Run(locked, func(t *testing.T) {
			p := newTwinPair(t, nil)
			p.source.Exec(firstAndLast + tangledSchema)
			release := holdLocks(t, p.source, "LOCK TABLE "+locked)
			run := p.run()
			run.awaitLog("holds a lock on " + locked)
			p.source.Exec(impatient + "TRUNCATE a")
			release()
			p.waitFor(run)
			require.Equal(t, p.schemaOf(p.source), p.schemaOf(p.target))
		})
	}
}

func TestSetUpFinishesWhileTablesAreTruncatedAndComeAndGo(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	forEachNumber(p.source, 200, "CREATE TABLE t%1$s (id int PRIMARY KEY, note text)")
	p.source.Exec("CREATE TABLE staging (id int PRIMARY KEY); CREATE VIEW staged AS TABLE staging")
	repeat := func(statements ...string) (stop func()) {
		turn := 0
		return keepDoing(t, p.source.URL, 50*time.Millisecond, func(conn *pgx.Conn) error {
			err := pg.Script(context.Background(), conn, impatient+statements[turn%len(statements)])
			if err != nil {
				t.Error(err)
			}
			turn++
			return err
		})
	}
	stopTruncating := repeat("TRUNCATE staging")
	stopChurn := repeat("CREATE TABLE brief (id serial PRIMARY KEY); CREATE VIEW fleeting AS TABLE brief", "DROP TABLE brief CASCADE")
	run := p.run()
	p.awaitStatus("set-up to finish", func(s *subscriber.StatusReport) bool { return object(s, "t200").Name != "" })
	stopTruncating()
	stopChurn()
	p.source.Exec("DROP TABLE IF EXISTS brief CASCADE; INSERT INTO staging VALUES (1)")
	p.waitFor(run)
	require.Equal(t, "1", p.target.Text("TABLE staged"))
}

func TestSetUpPublishesAroundALockedTable(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.source.Exec(firstAndLast + `CREATE TABLE gone (id serial PRIMARY KEY); CREATE TABLE old (id int PRIMARY KEY);
		CREATE TABLE child (id int PRIMARY KEY REFERENCES gone); INSERT INTO old VALUES (1)`)
	release := holdLocks(t, p.source, "LOCK TABLE z IN SHARE UPDATE EXCLUSIVE MODE")
	run := p.run()
	run.awaitLog("waits for VACUUM or DDL on table public.z")
	p.source.Exec(impatient + `TRUNCATE a; DROP TABLE gone CASCADE; ALTER TABLE old RENAME TO renamed;
		CREATE TABLE gone (id serial PRIMARY KEY, again boolean); INSERT INTO gone DEFAULT VALUES`)
	release()
	p.waitFor(run)
	require.Equal(t, "1|1|", p.target.Text("SELECT * FROM renamed, gone"))
	require.Equal(t, int64(2), p.target.Int("SELECT count(*) FROM pg_index WHERE indrelid IN ('gone'::regclass, 'renamed'::regclass)"))
}

func TestSourceChangesBetweenTheDumpAndTheSlot(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.source.Exec(firstAndLast + `CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE felt (id int PRIMARY KEY, mood mood);
		CREATE TABLE grown (id serial PRIMARY KEY, n int NOT NULL); CREATE VIEW seen AS SELECT id FROM grown;
		CREATE TABLE old (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY); CREATE TABLE loose (id int PRIMARY KEY, n int UNIQUE);
		CREATE TABLE event (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE event1 PARTITION OF event DEFAULT;
		CREATE TABLE drawing (id int PRIMARY KEY DEFAULT nextval('grown_id_seq'), n int DEFAULT nextval('old_id_seq'));
		CREATE TABLE late (id serial PRIMARY KEY)`)
	release := holdLocks(t, p.source, "LOCK TABLE z IN SHARE UPDATE EXCLUSIVE MODE")
	run := p.run()
	run.awaitLog("waits for VACUUM or DDL on table public.z")
	p.source.Exec(`ALTER TYPE mood ADD VALUE 'busy'; ALTER TABLE grown ADD note text, ALTER n TYPE text; ALTER TABLE old RENAME TO renamed;
		ALTER TABLE loose DROP CONSTRAINT loose_n_key; ALTER TABLE event ADD note text`)
	p.source.Exec(`INSERT INTO felt VALUES (1, 'busy'); INSERT INTO grown VALUES (1, 'one', 'x'); INSERT INTO renamed DEFAULT VALUES;
		INSERT INTO loose VALUES (1, 1), (2, 1); INSERT INTO event VALUES (1, 'x')`)
	releaseSlot := hold(t, p.source, "SELECT pg_current_xact_id()")
	release()
	p.source.Await("SELECT EXISTS (SELECT FROM pg_replication_slots)")
	p.source.Exec("DROP TABLE late")
	releaseSlot()
	p.waitFor(run)
	const relations = "SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind <> 'v' ORDER BY 1"
	require.Equal(t, p.source.Texts(relations), p.target.Texts(relations))
	require.Equal(t, "1|busy|1|one|x|1|1|x|2", p.target.Text("SELECT *, (SELECT count(*) FROM loose) FROM felt, grown, renamed, event"))
	const defaults = "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'drawing'::regclass ORDER BY adnum"
	require.Equal(t, p.source.Texts(defaults), p.target.Texts(defaults))
}

func TestMoreTablesThanTheLockTableHolds(t *testing.T) {
	t.Parallel()
	p := newTwinPair(t, map[string]string{
		"max_locks_per_transaction": "10", "max_connections": "30", "max_wal_senders": "4", "max_worker_processes": "2", "max_replication_slots": "4",
	})
	forEachNumber(p.source, 1800, "CREATE TABLE t%1$s (n int); ALTER TABLE t%1$s REPLICA IDENTITY FULL")
	require.Contains(t, p.cli("check").requireExit(0).stdout.String(), "on the source: ALTER SYSTEM SET max_locks_per_transaction = 93;")
	p.replicate()
	p.source.Exec("INSERT INTO t1800 VALUES (1)")
	require.Contains(t, p.cutover("--no-verify").requireExit(0).stderr.String(), "max_locks_per_transaction")
	require.Equal(t, "1", p.target.Text("TABLE t1800"))
	require.Empty(t, p.source.Texts("SELECT pubname FROM pg_publication"))
}

func TestDropWaitsForADroppedTableWithoutHoldingOthers(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.source.Exec(firstAndLast + "CREATE TABLE m (id int PRIMARY KEY)")
	p.stopAndRelease(p.replicate())
	application := begin(t, p.source, "DROP TABLE m")
	drop := p.cli("drop", "--yes")
	p.source.Await("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted")
	p.source.Exec(impatient + "DROP TABLE a, z")
	require.NoError(t, pg.Script(t.Context(), application, "COMMIT"))
	drop.requireExit(0)
	require.Empty(t, p.footprint())
}

func TestApplicationLosesNoDeadlockToThePause(t *testing.T) {
	t.Parallel()
	for name, holding := range map[string]string{"maintenance": "ANALYZE z", "writer": "INSERT INTO z VALUES (1)"} {
		t.Run(name, func(t *testing.T) {
			p := newPrivatePair(t, nil)
			p.source.Exec(firstAndLast)
			p.replicate()
			application := begin(t, p.source, holding)
			cutover := p.cutover("--no-verify")
			awaitLockWaiter(t, p.source, "z")
			if name == "maintenance" {
				p.source.Exec(impatient + "ANALYZE a")
			}
			require.NoError(t, pg.Script(t.Context(), application, "ANALYZE a; COMMIT"))
			cutover.requireExit(0)
			require.Equal(t, contents(p.source), contents(p.target))
		})
	}
}

func TestAutovacuumGivesWayToSetUpAndThePause(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, map[string]string{"autovacuum_naptime": "1"})
	// At this pace a vacuum takes many minutes.
	p.source.Exec(firstAndLast + `CREATE TABLE slow (id int PRIMARY KEY, filler char(500))
			WITH (fillfactor = 10, autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
		INSERT INTO slow SELECT n, '' FROM generate_series(1, 5000) n`)
	const vacuuming = "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'slow'::regclass AND mode = 'ShareUpdateExclusiveLock' AND granted"
	p.source.Await(vacuuming)
	p.replicate()
	p.source.Await(vacuuming)
	require.NotContains(t, p.cutover("--no-verify").requireExit(0).stderr.String(), "refuses writes before")
}
