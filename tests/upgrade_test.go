package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

// stoppedOnFormatOne is a subscription that the release has copied, and that is not running.
func stoppedOnFormatOne(t *testing.T) *pair {
	p := newPair(t)
	p.source.Exec(itemTable + ";" + someItems + ";" + eventTable)
	p.replicateReleased().stop()
	p.leaveFormatOne()
	return p
}

func (p *pair) requireUpgraded() {
	p.t.Helper()
	require.Greater(p.t, storedFormat(p.target), int64(1))
}

func TestUpgradeInTheMiddleOfACopyKeepsItsRanges(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth("CREATE TABLE big (id int PRIMARY KEY, pad text) WITH (autovacuum_enabled = off); CREATE TABLE small (id int PRIMARY KEY)")
	p.source.Exec("INSERT INTO big SELECT generate_series(1, 20000), repeat('x', 700); INSERT INTO small VALUES (1); ANALYZE")
	open := p.gateCopy("big", "id = 10000")
	run := p.released("run", "--schema", "none")
	p.awaitGate()
	p.awaitReady("small")
	p.target.Await("SELECT count(*) > 15000 AND count(*) FILTER (WHERE id <= 8000) = 8000 FROM big")
	p.source.Exec("UPDATE big SET pad = 'spooled' WHERE id IN (600, 9700)")
	p.awaitApplied()
	run.kill()
	open()
	p.leaveFormatOne()
	require.Equal(t, subscriber.StateCopying, object(p.status(), "big").State)
	written := p.target.Texts(rowsAsWritten)
	p.churn()

	p.replicate("--schema", "none")
	p.requireEqual()
	p.requireUpgraded()
	require.Equal(t, written, p.target.Texts(rowsAsWritten), "finished ranges were copied again")
	p.cutover("--allow-drift").requireExit(0)
}

func TestUpgradeWithABacklogGoesOnFromItsPosition(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(itemTable + ";" + someItems + ";" + eventTable)
	run := p.replicateReleased()
	p.source.Exec("INSERT INTO event VALUES ('applied'); ALTER TABLE item ADD followed int")
	p.waitFor(run)
	run.kill()
	p.leaveFormatOne()
	written := p.target.Text(untouched)
	p.source.Exec(editItems)
	p.source.Exec("ALTER TABLE item ADD later int; CREATE TABLE added (id serial PRIMARY KEY); INSERT INTO added DEFAULT VALUES")
	p.source.Exec(inBatches(2000, "INSERT INTO event VALUES (g); INSERT INTO item (later) VALUES (g)"))

	run = p.replicate()
	p.requireEqual()
	p.requireUpgraded()
	require.Equal(t, written, p.target.Text(untouched), "the table was copied again")
	p.cutover().requireExit(0)
	run.requireExit(0)
	p.cli("drop", "--yes").requireExit(0)
	require.Empty(t, p.footprint())
}

func TestUpgradeAfterACutoverKeepsTheWayBack(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	back := p.swapped()
	p.source.Exec(itemTable + ";" + someItems)
	run := p.replicateReleased()
	p.released("cutover", "--reverse", "--max-lag", "1000GB").requireExit(0)
	run.requireExit(0)
	p.leaveFormatOne()
	back.leaveFormatOne()
	back.source.Exec(editItems)

	p.run().requireExit(0)
	run = back.replicate()
	back.requireEqual()
	back.requireUpgraded()
	requireFenced(t, p.source)

	back.source.Exec(someItems)
	back.cutover().requireExit(0)
	run.requireExit(0)
	requireFenced(t, back.source)
	require.Equal(t, contents(back.source), contents(p.source))
	p.source.Exec(someItems)
	for _, way := range []*pair{back, p} {
		way.cli("drop", "--yes").requireExit(0)
	}
	require.Empty(t, append(p.footprint(), back.footprint()...))
}

func TestUpgradeIsNotMadeByCommandsThatRead(t *testing.T) {
	t.Parallel()
	p := stoppedOnFormatOne(t)
	before := storedState(p.target)
	status := p.status()
	require.Equal(t, subscriber.PhaseStreaming, status.Phase)
	require.EqualValues(t, 100, object(status, "item").RowsCopied)
	p.verify(0)
	p.cli("check").requireExit(0)
	wouldDrop, err := subscriber.Drop(t.Context(), p.config, subscriber.DropOptions{DryRun: true})
	require.NoError(t, err)
	require.NotEmpty(t, wouldDrop.Removed)
	wait := p.cli("wait")
	wait.awaitLog("no run is alive")
	wait.kill()
	require.Equal(t, before, storedState(p.target))

	stop := p.idleReleasedRun()
	p.wait()
	p.verify(0)
	stop()
	require.EqualValues(t, 1, storedFormat(p.target))

	p.cli("drop", "--yes").requireExit(0)
	require.Empty(t, p.footprint())
}

func TestUpgradeAtAConflictCanSkipIt(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(itemTable)
	run := p.replicateReleased()
	p.target.Exec("INSERT INTO item VALUES (1, 'target')")
	p.source.Exec("INSERT INTO item VALUES (1, 'source')")
	p.source.Exec("INSERT INTO item VALUES (2, 'after')")
	run.requireExit(1)
	p.leaveFormatOne()

	p.cli("skip", "--lsn", p.status().FailedLSN.String()).requireExit(0)
	p.replicate()
	require.Equal(t, []string{"target", "after"}, p.target.Texts("SELECT note FROM item ORDER BY id"))
	require.EqualValues(t, 1, p.status().Skipped)
}

func TestUpgradeKeepsAMonitoringRoleWorking(t *testing.T) {
	t.Parallel()
	p := stoppedOnFormatOne(t)
	monitor := *p
	var role string
	role, monitor.config.Target = bareRole(p.target)
	p.target.Exec("GRANT USAGE ON SCHEMA pgratchet TO " + role + "; GRANT SELECT ON ALL TABLES IN SCHEMA pgratchet TO " + role)
	before := monitor.status()

	p.replicate()
	p.requireUpgraded()
	require.Equal(t, before.Objects, monitor.status().Objects)
}

func TestUpgradeWaitsForTheReleasesOtherRuns(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	other := *p
	other.config.Name += "_2"
	p.source.Exec(itemTable + ";" + eventTable)
	p.replicateReleased("--include", "item").stop()
	other.replicateReleased("--include", "event").stop()
	p.leaveFormatOne()
	stopOther := other.idleReleasedRun()
	other.wait()

	run := p.run()
	run.awaitLog("an older pgratchet is still working on it")
	other.wait()
	require.EqualValues(t, 1, storedFormat(p.target))

	stopOther()
	p.source.Exec(someItems + "; INSERT INTO event VALUES ('later')")
	p.waitFor(run)
	other.replicate()
	p.requireEqual()
	p.requireUpgraded()
}
