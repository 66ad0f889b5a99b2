package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Both changes keep the values' sizes, so the target would take their old binary forms without a word.
const (
	measureTable   = "CREATE TABLE measure (id int PRIMARY KEY, amount bigint, details jsonb)"
	retypeMeasure  = "ALTER TABLE measure ALTER amount TYPE float8, ALTER details TYPE text"
	intactMeasures = "SELECT count(*) FROM measure WHERE amount = id AND details = '{}'"
)

func TestColumnRetypedOnTheTargetWhileStreamingGetsTheRightValues(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(measureTable)
	p.replicate()
	p.source.Exec("INSERT INTO measure SELECT g, g, '{}' FROM generate_series(1, 100) g")
	p.target.Await("SELECT count(*) = 100 FROM measure")
	p.target.Exec(retypeMeasure)
	p.source.Exec("INSERT INTO measure SELECT g, g, '{}' FROM generate_series(101, 200) g")
	p.target.Await("SELECT count(*) = 200 FROM measure")
	require.EqualValues(t, 200, p.target.Int(intactMeasures))
}

func TestColumnRetypedOnTheTargetDuringTheCopyGetsTheRightValues(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(measureTable + "; CREATE TABLE first (id int PRIMARY KEY)")
	p.source.Exec("INSERT INTO measure SELECT g, g, '{}' FROM generate_series(1, 100) g; INSERT INTO first SELECT generate_series(1, 5000); ANALYZE")
	release := holdLocks(t, p.target, "LOCK TABLE first IN SHARE MODE")
	p.run("--schema", "none", "--table-jobs", "1")
	awaitLockWaiter(t, p.target, "first")
	p.target.Exec(retypeMeasure)
	release()
	p.target.Await("SELECT count(*) = 100 FROM measure")
	require.EqualValues(t, 100, p.target.Int(intactMeasures))
}
