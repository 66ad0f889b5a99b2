package tests

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// stopAndSettle returns once the run's sessions on the target have gone, and so have reported their statistics.
func (p *pair) stopAndSettle(run *process) {
	run.stop()
	p.target.Await("SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgratchet'")
}

func (p *pair) counted(counter, table string) int64 {
	return p.target.Int("SELECT "+counter+" FROM pg_stat_user_tables WHERE relname = $1", table)
}

func TestAwkwardChangesAreFoldedAround(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(awkwardSchema)
	p.replicate().stop()
	p.target.Exec("ALTER TABLE counter ADD own text; UPDATE counter SET own = 'kept'; ALTER TABLE reading ADD own text; UPDATE reading SET own = 'kept'")
	w := &randomWorkload{Rand: rand.New(rand.NewPCG(1, 0))}
	for _, sql := range w.awkwardTransactions() {
		p.source.Exec(sql)
	}
	run := p.replicate(everyPathFlags...)
	requireEveryPath(run)
	require.NotContains(t, run.stderr.String(), "again, in order")
	require.NotContains(t, run.stderr.String(), "not reading ahead")
	p.stopAndSettle(run)
	require.Less(t, p.counted("n_tup_upd", "counter"), int64(200), "of over 800 updates")
	require.Less(t, p.counted("seq_scan", "reading"), int64(20), "for 130 rows")

	require.True(t, p.target.Bool("SELECT count(own) = 21 AND (SELECT count(own) FROM reading) = 260 FROM counter"), "an update stays one")
	p.target.Exec("ALTER TABLE counter DROP own; ALTER TABLE reading DROP own")
	require.Equal(t, contents(p.source), contents(p.target))
}

func TestTriggerThatFailsOnAPostponedTableGetsItInOrder(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(`CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY HASH (id); CREATE TABLE child (id int PRIMARY KEY);
		CREATE TABLE parent_0 PARTITION OF parent FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE parent_1 PARTITION OF parent FOR VALUES WITH (MODULUS 2, REMAINDER 1)`)
	p.replicate().stop()
	p.target.Exec(`CREATE FUNCTION vet() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			ASSERT (SELECT count(*) FROM public.parent) = NEW.id; RETURN NULL; END $$;
		CREATE TRIGGER vet AFTER INSERT ON child FOR EACH ROW EXECUTE FUNCTION vet(); ALTER TABLE child ENABLE REPLICA TRIGGER vet`)
	p.source.Exec("DO $$ BEGIN FOR g IN 1..300 LOOP INSERT INTO parent VALUES (g); INSERT INTO child VALUES (g); END LOOP; END $$")
	run := p.replicate("--log-level", "debug")
	require.Contains(t, run.stderr.String(), "a trigger can see")
	require.NotContains(t, run.stderr.String(), "again, in order")
	require.Equal(t, contents(p.source), contents(p.target))
}

func TestMissingKeylessRowAmongManyIsAConflict(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(`CREATE TABLE reading (value numeric); ALTER TABLE reading REPLICA IDENTITY FULL;
		INSERT INTO reading SELECT g % 50 FROM generate_series(1, 100) g`)
	p.replicate().stop()
	p.target.Exec("UPDATE reading SET value = 7.0 WHERE ctid = (SELECT min(ctid) FROM reading WHERE value = 7)")
	p.source.Exec("UPDATE reading SET value = value + 100")
	require.Regexp(t, `key \(value\)=\(7\) .* the row is missing on the target`, p.run().requireExit(1).stderr.String())
	require.Zero(t, p.target.Int("SELECT count(*) FROM reading WHERE value >= 100"))
}

func TestReadersGiveUpAtALockAndLeaveWhenIdle(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec("CREATE TABLE item (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY)")
	run := p.replicate("--read-ahead", "always", "--log-level", "debug")
	// The writer itself holds the lock that the readers of item meet.
	p.source.Exec("INSERT INTO other VALUES (1), (2); TRUNCATE item; INSERT INTO item SELECT generate_series(1, 2000)")
	p.requireEqual()
	require.Equal(t, 1, strings.Count(run.stderr.String(), "not reading ahead for a while"))
	p.target.Await("SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'EXPLAIN%'")
	requireOneLife(run)
}

func TestTriggerThatTruncatesAPostponedTableGetsItInOrder(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec("CREATE TABLE load (id int PRIMARY KEY); CREATE TABLE stage (n int); ALTER TABLE stage REPLICA IDENTITY FULL")
	p.replicate().stop()
	p.target.Exec(`CREATE FUNCTION sweep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN TRUNCATE public.stage; RETURN NULL; END $$;
		CREATE TRIGGER sweep AFTER INSERT ON load FOR EACH ROW EXECUTE FUNCTION sweep(); ALTER TABLE load ENABLE REPLICA TRIGGER sweep`)
	for id, first := range []string{"", "TRUNCATE stage;"} {
		p.source.Exec(fmt.Sprintf("%s INSERT INTO stage SELECT generate_series(1, 200); INSERT INTO load VALUES (%d); INSERT INTO stage VALUES (999)", first, id))
		p.replicate().stop()
		require.Equal(t, []string{"999"}, p.target.Texts("SELECT n FROM stage"), first)
	}
}

func TestSearchForKeylessRowsReadsNoMoreThanItMust(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(`CREATE TABLE log (n int, body text); ALTER TABLE log REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
		INSERT INTO log SELECT g, repeat(md5(g::text), 70) FROM generate_series(1, 3000) g`)
	p.stopAndSettle(p.replicate())
	p.target.Exec("SELECT pg_stat_reset()")
	const toastReads = "(SELECT pg_stat_get_numscans(indexrelid) FROM pg_index JOIN pg_class c ON indrelid = c.reltoastrelid WHERE c.oid = relid)"
	p.source.Exec("DELETE FROM log WHERE n <= 1500 AND n % 50 = 0")
	p.stopAndSettle(p.replicate())
	require.Less(t, p.counted("seq_tup_read", "log"), int64(2000), "it stops at the last row that it wants")
	require.Less(t, p.counted(toastReads, "log"), int64(300), "it reads large values only where the rest matches")
	require.Equal(t, contents(p.source), contents(p.target))
}
