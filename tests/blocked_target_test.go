package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBlockedTargetKeepsTheStreamOpen(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(itemTable)
	p.config.Source += "?wal_sender_timeout=4s"
	p.replicate("--max-memory", "64kB")
	const sender = "SELECT active_pid FROM pg_replication_slots WHERE database = current_database()"
	before := p.source.Text(sender)

	release := hold(t, p.target, "LOCK item IN SHARE MODE")
	p.source.Exec("INSERT INTO item (note) SELECT 'more than the queue holds' FROM generate_series(1, 5000)")
	p.target.Await("SELECT count(*) > 0 FROM pg_locks WHERE relation = 'item'::regclass AND waitstart < clock_timestamp() - interval '5s'")
	release()
	p.requireEqual()
	require.Equal(t, before, p.source.Text(sender))
}
