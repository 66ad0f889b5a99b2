package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// interruptDetach cancels a concurrent detach while it waits for a reader of the parent.
func (p *pair) interruptDetach(partition string) {
	p.t.Helper()
	defer holdLocks(p.t, p.source, "LOCK ONLY event IN ACCESS SHARE MODE")()
	conn, ended := p.source.Connect(), make(chan error, 1)
	pid := conn.PgConn().PID()
	go func() {
		_, err := conn.Exec(p.t.Context(), "ALTER TABLE event DETACH PARTITION "+partition+" CONCURRENTLY")
		ended <- err
	}()
	p.source.Await("SELECT inhdetachpending FROM pg_inherits WHERE inhrelid = $1::text::regclass", partition)
	p.source.Exec("SELECT pg_cancel_backend($1)", pid)
	require.Error(p.t, <-ended)
}

func TestInterruptedDetachCountsAsDetached(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.Exec(`CREATE TABLE event (id int PRIMARY KEY) PARTITION BY LIST (id);
		CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1);
		CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2);
		CREATE TABLE event_3 PARTITION OF event FOR VALUES IN (3);
		INSERT INTO event VALUES (1), (2), (3)`)
	p.interruptDetach("event_1")
	run := p.replicate()
	require.Equal(t, []string{"2", "3"}, p.target.Texts("SELECT id FROM event ORDER BY id"))

	p.source.Exec("ALTER TABLE event DETACH PARTITION event_1 FINALIZE")
	p.interruptDetach("event_2")
	p.waitFor(run)
	require.Equal(t, []string{"3"}, p.target.Texts("SELECT id FROM event"))
	require.Equal(t, []string{"1", "2"}, p.target.Texts("TABLE event_1 UNION ALL TABLE event_2 ORDER BY id"))
	requireOneLife(run)
}
