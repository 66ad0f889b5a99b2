package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

// requireOneLife requires the run never to have started its workers again.
func requireOneLife(run *process) {
	run.t.Helper()
	require.Equal(run.t, 1, strings.Count(run.stderr.String(), "replicating name="), "%s", &run.stderr)
}

// requireStreaming requires a new row of item to arrive.
func (p *pair) requireStreaming() {
	p.t.Helper()
	p.target.Await("SELECT EXISTS (SELECT FROM item WHERE id = $1)", p.source.Int("INSERT INTO item DEFAULT VALUES RETURNING id"))
}

func (p *pair) awaitState(name string, state subscriber.ObjectState) {
	p.t.Helper()
	p.awaitStatus(name+" to be "+string(state), func(s *subscriber.StatusReport) bool { return object(s, name).State == state })
}

func TestChangeThatTheTargetHoldsUpDelaysOnlyItsTable(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + "CREATE TABLE report (id serial PRIMARY KEY); INSERT INTO report DEFAULT VALUES")
	run := p.replicate()
	release := hold(t, p.target, "TABLE report")
	p.source.Exec("ALTER TABLE report ADD level int DEFAULT 7; INSERT INTO report (level) VALUES (8)")
	p.awaitState("report", subscriber.StateReplaying)
	p.requireStreaming()
	requireOneLife(run)

	run.kill()
	run = p.run()
	p.source.Exec("UPDATE report SET level = level + 1")
	p.requireStreaming()
	release()
	p.requireEqual()
	requireOneLife(run)
}

func TestLargeTransactionGoesOnThroughChangesInItsMiddle(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + "CREATE TABLE widened (id int PRIMARY KEY); CREATE TABLE loosened (id int PRIMARY KEY, code int UNIQUE)")
	run := p.replicate("--max-memory", "64kB")
	p.source.Exec(`INSERT INTO item SELECT FROM generate_series(1, 2000);
		INSERT INTO widened VALUES (0); INSERT INTO loosened VALUES (0, 0);
		INSERT INTO item SELECT FROM generate_series(1, 2000);
		ALTER TABLE widened ADD level int DEFAULT 7; INSERT INTO widened SELECT g, g FROM generate_series(1, 500) g;
		ALTER TABLE loosened DROP CONSTRAINT loosened_code_key; INSERT INTO loosened SELECT g, 0 FROM generate_series(1, 500) g;
		INSERT INTO item SELECT FROM generate_series(1, 2000)`)
	p.requireEqual()
	requireOneLife(run)
}

func TestNewTableAndResyncPassALongCopy(t *testing.T) {
	t.Parallel()
	p, run, open := newHalfCopy(t)
	before := p.awaitReady("small")
	p.onBoth(createItems)
	p.source.Exec(addItems)
	p.awaitReady("item")
	p.requireStreaming()
	p.cli("resync", "small").requireExit(0)
	p.awaitStatus("the resync", func(s *subscriber.StatusReport) bool {
		return object(s, "small").State == subscriber.StateReady && *object(s, "small").LSN2 > *before.LSN2
	})
	require.Equal(t, subscriber.StateCopying, object(p.status(), "big").State)
	open()
	p.requireEqual()
	requireOneLife(run)
}

func TestNewTableThatIsLockedDelaysOnlyItself(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems)
	p.replicate().stop()
	p.source.Exec(`CREATE TABLE locked (id serial PRIMARY KEY); INSERT INTO locked DEFAULT VALUES;
		CREATE TABLE free (id serial PRIMARY KEY, locked int REFERENCES locked); INSERT INTO free (locked) VALUES (1)`)
	release := hold(t, p.source, "LOCK locked IN SHARE UPDATE EXCLUSIVE MODE")
	run := p.run()
	p.awaitReady("free")
	p.requireStreaming()
	run.awaitLog("held up: table public.locked")
	release()
	p.requireEqual()
	p.cli("verify").requireExit(0)
}

func TestPartitionDetachedDuringItsCopyStaysSo(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.source.Exec(createItems + "CREATE TABLE event (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1)")
	p.replicate()
	allowSnapshots := hold(t, p.source, "SELECT pg_current_xact_id()")
	p.source.Exec("CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2); INSERT INTO event VALUES (2)")
	p.awaitState("event_2", subscriber.StateRegistered)
	p.source.Exec("ALTER TABLE event DETACH PARTITION event_2; INSERT INTO event_2 VALUES (3)")
	allowSnapshots()
	p.wait()
	p.requireFollowed()
}

func TestRowsLeftToANewTableAreKnownAfterAKill(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth("CREATE TABLE note (id int PRIMARY KEY)")
	p.source.Exec("INSERT INTO note VALUES (1), (2)")
	run := p.replicate("--schema", "none")
	// The table that the target lacks keeps the other from being adopted.
	p.source.Exec("DROP TABLE note; CREATE TABLE note (id int PRIMARY KEY); INSERT INTO note VALUES (2), (3);" + createItems)
	sql := p.awaitStatus("the SQL to run", func(s *subscriber.StatusReport) bool { return s.NeededSQL != "" }).NeededSQL
	run.kill()
	p.target.Exec(sql)
	p.replicate("--schema", "none")
	p.requireEqual()
}

func TestWaitingIndexesFollowARenameAcrossAKill(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.source.Exec(createItems)
	run := p.replicate()
	allowSnapshots := hold(t, p.source, "SELECT pg_current_xact_id()")
	p.source.Exec("CREATE TABLE note (id int PRIMARY KEY, a int UNIQUE, item int REFERENCES item)")
	p.awaitState("note", subscriber.StateRegistered)
	run.stop()
	p.source.Exec("ALTER TABLE note RENAME a TO b; ALTER TABLE note RENAME item TO article")
	// The rename is followed, and the dump that renews the indexes is kept out.
	allowDumps := hold(t, p.source, "LOCK note")
	run = p.run()
	p.target.Await("SELECT count(b) = 0 FROM note")
	run.kill()
	allowDumps()
	allowSnapshots()
	p.replicate()
	p.cli("verify").requireExit(0)
}

func TestKeyIsRetypedWhileItsTableIsBehindThoseThatPointAtIt(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems + "CREATE TABLE owner (id int PRIMARY KEY); CREATE TABLE pet (id int PRIMARY KEY, owner int REFERENCES owner)")
	run := p.replicate()
	release := hold(t, p.target, "TABLE owner")
	p.source.Exec("ALTER TABLE owner ALTER id TYPE bigint; INSERT INTO owner VALUES (1); INSERT INTO pet VALUES (1, 1)")
	p.target.Await("SELECT EXISTS (TABLE pet)")
	release()
	p.requireEqual()
	require.True(t, p.target.Bool("SELECT convalidated FROM pg_constraint WHERE conname = 'pet_owner_fkey'"))
	requireOneLife(run)
}
