package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

const changingTable = "CREATE TABLE item (id serial PRIMARY KEY, n int DEFAULT 0, a varchar(5) DEFAULT 'a');"

func TestSchemaChangesDuringTheFirstCopy(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	const blocker = "CREATE TABLE blocker (id int PRIMARY KEY, filler text);"
	p.onBoth(blocker)
	p.source.Exec(changingTable + `CREATE INDEX ON item (a);
		INSERT INTO blocker SELECT g, repeat('x', 100) FROM generate_series(1, 1000) g; ANALYZE blocker;
		CREATE TABLE crossed (id serial PRIMARY KEY, n int DEFAULT 0, a text DEFAULT 'a', b text DEFAULT 'b');
		CREATE TABLE retyped (id serial PRIMARY KEY, n int DEFAULT 0, a int DEFAULT 1, item int REFERENCES item);
		CREATE TABLE gone (id serial PRIMARY KEY, n int DEFAULT 0)`)
	p.writeEverywhere()
	// The largest table goes first, and holds up the others.
	release := hold(t, p.target, "LOCK blocker IN SHARE MODE")
	run := p.run("--table-jobs", "1")
	awaitLockWaiter(t, p.target, "blocker")
	p.underWrites(func() {
		p.source.Exec(`ALTER TABLE item RENAME TO article; ALTER TABLE article RENAME a TO b; ALTER TABLE article ADD level int DEFAULT 7;
			ALTER TABLE crossed RENAME a TO c; ALTER TABLE crossed RENAME b TO a; ALTER TABLE crossed RENAME c TO b;
			ALTER TABLE retyped ALTER a TYPE bigint USING a + 5000000000;
			DROP TABLE gone; CREATE TABLE fresh (id serial PRIMARY KEY, n int DEFAULT 0)`)
	})
	release()
	p.writeEverywhere()
	p.waitFor(run)
	p.requireFollowed()
	require.EqualValues(t, 2, p.target.Int("SELECT count(*) FROM pg_indexes WHERE tablename = 'article'"))
}

func TestNewTableWithoutAKeyBlocksCutover(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(changingTable)
	run := p.replicate()
	p.source.Exec("CREATE TABLE keyless (id serial, n int DEFAULT 0); CREATE VIEW over_it AS SELECT n FROM keyless")
	p.waitFor(run)
	p.writeEverywhere()
	status := p.status()
	require.Len(t, status.Unreplicated, 1)
	require.Contains(t, status.Unreplicated[0].Cause, "no replica identity")
	require.Contains(t, p.cli("cutover", "--allow-drift").requireExit(3).stderr.String(), "public.keyless")
	require.Contains(t, p.cli("verify", "--allow-drift").requireExit(3).stdout.String(), "public.keyless")

	p.source.Exec("ALTER TABLE keyless ADD PRIMARY KEY (id)")
	p.writeEverywhere()
	p.requireSameAfterCutover(run)
}

// applyDrift requires verify to fail, and runs the SQL that it prints.
func (p *pair) applyDrift() {
	p.t.Helper()
	report := p.verifyReport(3)
	require.NotEmpty(p.t, report.Schema)
	for _, drift := range report.Schema {
		require.NotEmpty(p.t, drift.SQL, "%+v", drift)
		p.target.Exec(drift.SQL)
	}
}

func TestSchemaNonePausesUntilItsSQLIsRun(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(changingTable + "CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE moods (id serial PRIMARY KEY, n int DEFAULT 0, a mood)")
	run := p.replicate("--schema", "none")
	const columns = "SELECT attrelid::regclass, attname, atttypid FROM pg_attribute WHERE attrelid >= 16384 ORDER BY 1, 2"
	for i, change := range []string{
		"ALTER TABLE item ADD level int NOT NULL DEFAULT 7, ALTER a TYPE text; ALTER TABLE item RENAME a TO b",
		"ALTER TABLE item ALTER level TYPE bigint USING level * 2; ALTER TYPE mood ADD VALUE 'glad'; " +
			"CREATE TYPE size AS ENUM ('small'); CREATE TABLE fresh (id serial PRIMARY KEY, n int DEFAULT 0, a mood, b size)",
	} {
		stopped, before := i == 1, p.target.Texts(columns)
		if stopped {
			run.stop()
		}
		p.source.Exec("INSERT INTO item (n) VALUES ($1)", -10-i)
		p.source.Exec(change)
		p.source.Exec("INSERT INTO item (n) VALUES ($1)", -20-i)
		if p.writeEverywhere(); stopped {
			run = p.run("--schema", "none")
		}
		p.target.Await("SELECT count(*) > 0 FROM item WHERE n = $1", -10-i)
		sql := p.awaitStatus("the SQL to run", func(s *subscriber.StatusReport) bool { return s.NeededSQL != "" }).NeededSQL
		run.awaitLog("run this on the target")
		require.Zero(t, p.target.Int("SELECT count(*) FROM item WHERE n = $1", -20-i))
		require.Equal(t, before, p.target.Texts(columns))
		p.target.Exec(sql)
		p.waitFor(run)
		require.Equal(t, contents(p.source), contents(p.target))
	}
}

func TestChangedPublicationIsAGap(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(changingTable)
	run := p.replicate()
	alter := "ALTER PUBLICATION " + p.config.Name
	for _, tampering := range []struct {
		name, do, undo string
		stopped        bool
	}{
		{name: "table removed", do: alter + " DROP TABLE item"},
		{name: "table removed and added", do: alter + " DROP TABLE item", undo: alter + " ADD TABLE item", stopped: true},
		{name: "publish changed and changed back", do: alter + " SET (publish = 'delete')", undo: alter + " SET (publish = 'insert, update, delete, truncate')", stopped: true},
		{name: "dropped", do: "DROP PUBLICATION " + p.config.Name},
	} {
		t.Log(tampering.name)
		if run.stop(); !tampering.stopped {
			run = p.replicate()
		}
		p.source.Exec(tampering.do)
		if p.writeEverywhere(); tampering.stopped {
			p.source.Exec(tampering.undo)
			run = p.run()
		}
		require.Contains(t, run.requireExit(1).stderr.String(), "publication")
		require.EqualValues(t, "lost", p.status().Health)
		if tampering.name == "dropped" {
			requireFindings(t, p.checkReport(3).Blockers, "no longer exists", "--on-slot-lost recover")
		}
		run = p.replicate("--on-slot-lost", "recover")
		p.writeEverywhere()
		p.requireEqual()
	}
}

func TestNewTableIsCreatedWithoutWaitingForAView(t *testing.T) {
	t.Parallel()
	p := newPrivatePair(t, nil)
	p.source.Exec("CREATE TABLE first (id int PRIMARY KEY); CREATE VIEW replaced AS SELECT 1 AS one")
	p.replicate()
	commit := hold(t, p.source, "DROP VIEW replaced")
	p.source.Exec("CREATE TABLE second (id int PRIMARY KEY)")
	p.target.Await("SELECT to_regclass('second') IS NOT NULL")
	commit()
	p.source.Exec("INSERT INTO second VALUES (1)")
	p.requireEqual()
}
