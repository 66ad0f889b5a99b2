package tests

import (
	"context"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/subscriber"
)

// fault does some harm to a streaming subscription, and then removes the cause.
type fault struct {
	name string
	// weight is how often it is drawn. Those that outlast a timeout are rare.
	weight  int
	inflict func(*ordeal)
}

var faults = []fault{
	{"kill at random", 8, func(o *ordeal) {
		o.linger(100 * time.Millisecond)
		o.restart()
	}},
	{"kill while starting", 6, func(o *ordeal) {
		o.restart()
		o.linger(200 * time.Millisecond)
		o.restart()
	}},
	{"kill before the sequence is advanced", 4, func(o *ordeal) { o.killAt("transfer_id_seq", "ALTER SEQUENCE transfer_id_seq OWNER TO CURRENT_USER") }},
	{"kill in a batch", 6, func(o *ordeal) { o.killAt("receipt", "LOCK receipt IN SHARE MODE") }},
	{"kill in the commit", 6, func(o *ordeal) {
		release := o.holdCommit()
		o.kill()
		release()
		o.start()
	}},
	{"kill before the acknowledgement", 4, func(o *ordeal) {
		release := o.holdCommit()
		o.toSource.requests.turn(leaking)
		o.awaitCommit(release)
		o.kill()
		o.toSource.cut()
		o.start()
	}},
	{"kill in a copy", 2, func(o *ordeal) {
		release := holdLocks(o.t, o.target, "LOCK account IN SHARE MODE")
		o.kill()
		o.cli("resync", "account").requireExit(0)
		o.start()
		o.awaitStatus("the copy", func(s *subscriber.StatusReport) bool { return s.Phase == "copying" })
		o.awaitApplied()
		release()
		o.linger(50 * time.Millisecond)
		o.restart()
	}},
	{"crash the source", 4, func(o *ordeal) { o.bounce(o.source.Server, (*pgserver.Server).Crash) }},
	{"crash the target", 4, func(o *ordeal) { o.bounce(o.target.Server, (*pgserver.Server).Crash) }},
	{"restart the source", 2, func(o *ordeal) { o.bounce(o.source.Server, (*pgserver.Server).Stop) }},
	{"restart the target", 2, func(o *ordeal) { o.bounce(o.target.Server, (*pgserver.Server).Stop) }},
	{"cut the source", 6, func(o *ordeal) { o.toSource.cut() }},
	{"cut the target", 6, func(o *ordeal) { o.toTarget.cut() }},
	{"stall a connection", 6, func(o *ordeal) {
		v := o.anyValve()
		v.turn(stalled)
		o.linger(400 * time.Millisecond)
		v.turn(flowing)
	}},
	{"stall the source until it gives up", 1, func(o *ordeal) {
		o.kill()
		o.startWith("never")
		o.awaitRecovery()
		sender := o.sender()
		o.toSource.requests.turn(stalled)
		o.source.Await("SELECT count(*) = 0 FROM pg_stat_replication WHERE pid = $1", sender)
		o.toSource.requests.turn(flowing)
	}},
	{"slow a connection", 6, func(o *ordeal) {
		v := o.anyValve()
		v.turn(slow)
		for range 3 {
			o.awaitRecovery()
		}
		v.turn(flowing)
	}},
	{"lose the reply to COMMIT", 6, func(o *ordeal) {
		release := o.holdCommit()
		o.toTarget.replies.turn(leaking)
		o.awaitCommit(release)
		o.toTarget.cut()
	}},
	{"block the target past the sender timeout", 1, func(o *ordeal) {
		release := holdLocks(o.t, o.target, "LOCK receipt IN SHARE MODE")
		o.target.Await(`SELECT count(*) > 0 FROM pg_locks WHERE relation = 'receipt'::regclass
			AND waitstart < clock_timestamp() - 1.2 * $1::text::interval`, senderTimeout)
		release()
	}},
	{"fill the target's disk", 6, func(o *ordeal) {
		const refusal = "No space left on device"
		before := strings.Count(o.process.stderr.String(), refusal)
		release := holdLocks(o.t, o.target, "SELECT pg_advisory_xact_lock(2)")
		o.await("a write to fail", func() bool { return strings.Count(o.process.stderr.String(), refusal) > before })
		release()
	}},
}

// commitGate makes each of apply's commits wait for advisory lock 1, and fail while lock 2 is held.
const commitGate = `
	CREATE FUNCTION pgratchet.gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		PERFORM pg_advisory_xact_lock_shared(1);
		IF NOT pg_try_advisory_xact_lock_shared(2) THEN RAISE disk_full USING MESSAGE = 'No space left on device'; END IF;
		RETURN NULL;
	END $$;
	CREATE CONSTRAINT TRIGGER gate AFTER UPDATE ON pgratchet.position INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pgratchet.gate();
	ALTER TABLE pgratchet.position ENABLE ALWAYS TRIGGER gate`

// holdCommit returns once apply waits inside a COMMIT.
func (o *ordeal) holdCommit() (release func()) {
	release = holdLocks(o.t, o.target, "SELECT pg_advisory_xact_lock(1)")
	o.target.Await("SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
	return release
}

// awaitCommit lets a held commit go, and waits until it has happened.
func (o *ordeal) awaitCommit(release func()) {
	before := o.target.Text("SELECT lsn FROM pgratchet.position")
	release()
	o.target.Await("SELECT lsn > $1::text::pg_lsn FROM pgratchet.position", before)
}

// killAt kills the run while it waits for the lock that the SQL takes on a relation.
func (o *ordeal) killAt(relation, sql string) {
	release := holdLocks(o.t, o.target, sql)
	awaitLockWaiter(o.t, o.target, relation)
	o.restart()
	release()
}

func (o *ordeal) bounce(server *pgserver.Server, stop func(*pgserver.Server, context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	require.NoError(o.t, stop(server, ctx))
	require.NoError(o.t, server.Resume(ctx))
}

func (o *ordeal) sender() int64 {
	o.source.Await("SELECT active FROM pg_replication_slots WHERE slot_name = $1", o.config.Name)
	return o.source.Int("SELECT coalesce(active_pid, 0) FROM pg_replication_slots WHERE slot_name = $1", o.config.Name)
}

func (o *ordeal) anyValve() *valve {
	return []*valve{o.toSource.requests, o.toSource.replies, o.toTarget.requests, o.toTarget.replies}[o.random.IntN(4)]
}
