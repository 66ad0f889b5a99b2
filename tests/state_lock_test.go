package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The lock stands for a heartbeat whose commit is slow.
func TestSequencePollWaitsForTheSubscriptionRow(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(createItems)
	run := p.replicate()
	release := hold(t, p.target, "SELECT FROM pgratchet.subscription FOR UPDATE")
	p.source.Exec("CREATE TEMP TABLE moves_the_position ()")
	p.target.Await(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()
		AND wait_event_type = 'Lock' AND query LIKE '%SET sequences_lsn%' AND query_start < now() - interval '200ms')`)
	release()
	p.wait()
	require.NotContains(t, run.stderr.String(), "will try again")
}
