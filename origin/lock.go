package origin

import (
	"context"
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// Advisory locks on the target, each keyed by its class and the subscription's name.
const (
	runLockClass int32 = 0x70677200 + iota
	workerLockClass
	schemaLockClass
	cutoverLockClass
)

// Lease is how long the connection that holds the run lock may stay silent before the
// server ends it. That is how a frozen run loses its place.
const Lease = 15 * time.Second

func (s Store) lockKey() int32 {
	hash := fnv.New32a()
	hash.Write([]byte(s.Name))
	return int32(hash.Sum32() >> 1)
}

const holdersSQL = `FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 2
	AND classid = $1::int::oid AND objid = $2::int::oid
	AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())`

// TryLock makes conn the one that runs the subscription, until it closes.
func (s Store) TryLock(ctx context.Context, conn *pgx.Conn) (locked bool, err error) {
	err = conn.QueryRow(ctx, "SELECT pg_try_advisory_lock($1, $2)", runLockClass, s.lockKey()).Scan(&locked)
	return locked, err
}

// lockGrace is how long a process that has just ended may take to let go of a lock.
const lockGrace = 3 * time.Second

// AwaitLock tries for a lock until a holder that has just ended would have let go, and then returns taken.
func AwaitLock(ctx context.Context, try func() (bool, error), taken error) error {
	deadline := time.Now().Add(lockGrace)
	return await.Poll(ctx, 100*time.Millisecond, func() (bool, error) {
		locked, err := try()
		if err == nil && !locked && time.Now().After(deadline) {
			err = taken
		}
		return locked, err
	})
}

// StartLease has the server end conn if it stays silent for Lease.
func StartLease(ctx context.Context, conn *pgx.Conn) error {
	return pg.Script(ctx, conn, fmt.Sprintf("SET idle_session_timeout = %d", Lease.Milliseconds()))
}

// Running reports whether some run holds the lock.
func (s Store) Running(ctx context.Context, db pg.Querier) (running bool, err error) {
	err = db.QueryRow(ctx, "SELECT EXISTS (SELECT "+holdersSQL+")", runLockClass, s.lockKey()).Scan(&running)
	return running, err
}

// WorkerSQL marks a connection as one of this subscription's writers, for EndWorkers to find, and
// then fails unless leader still holds the run lock. So a run that was frozen and has been
// replaced cannot write: its old connections are ended, and its new ones refused.
func (s Store) WorkerSQL(leader *pgx.Conn) string {
	holders := strings.NewReplacer("$1", fmt.Sprint(runLockClass), "$2", fmt.Sprint(s.lockKey())).Replace(holdersSQL)
	return fmt.Sprintf(`DO $$ BEGIN PERFORM pg_advisory_lock_shared(%d, %d);
		IF (SELECT pid = %d %s) IS NOT TRUE THEN RAISE object_in_use USING MESSAGE = 'this run has lost its lease'; END IF; END $$`,
		workerLockClass, s.lockKey(), leader.PgConn().PID(), holders)
}

// EndWorkers ends the connections that an earlier run left behind, and waits until they are
// gone: one might still commit, or hold locks. The caller must hold the run lock.
func (s Store) EndWorkers(ctx context.Context, conn *pgx.Conn) error {
	return await.Poll(ctx, 100*time.Millisecond, func() (bool, error) {
		var left int
		err := conn.QueryRow(ctx, "SELECT count(pg_terminate_backend(pid)) "+holdersSQL, workerLockClass, s.lockKey()).Scan(&left)
		return left == 0, err
	})
}
