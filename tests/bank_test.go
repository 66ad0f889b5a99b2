package tests

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// bankSchema has a receipt table with no unique index, so that a transaction applied twice shows.
const bankSchema = `
	CREATE TABLE account (id int PRIMARY KEY, balance bigint NOT NULL, sent bigint NOT NULL);
	CREATE TABLE transfer (id bigserial PRIMARY KEY, amount int NOT NULL);
	CREATE TABLE receipt (amount int NOT NULL);
	ALTER TABLE receipt REPLICA IDENTITY FULL;
	INSERT INTO account SELECT id, 0, 0 FROM generate_series(0, 99) id`

// startTransfers moves money between accounts, through any outage, until the returned function is called.
func startTransfers(t testing.TB, source *pgtest.Database) (stop func()) {
	t.Helper()
	step := func(conn *pgx.Conn) error {
		// The lower account is locked first, so that the writers never deadlock.
		return pg.Script(context.Background(), conn, fmt.Sprintf(`
			UPDATE account SET balance = balance - %[3]d, sent = sent + %[3]d WHERE id = %[1]d;
			INSERT INTO transfer (amount) VALUES (%[3]d);
			INSERT INTO receipt VALUES (%[3]d);
			UPDATE account SET balance = balance + %[3]d WHERE id = %[2]d`, rand.IntN(50), 50+rand.IntN(50), 1+rand.IntN(1000)))
	}
	first, second := keepDoing(t, source.URL, 20*time.Millisecond, step), keepDoing(t, source.URL, 23*time.Millisecond, step)
	awaitTransfers(source, source)
	return func() {
		first()
		second()
	}
}

// awaitTransfers waits until a database has a transfer that the source has yet to make.
func awaitTransfers(source, database *pgtest.Database) {
	database.Await("SELECT max(id) > $1 FROM transfer", source.Int("SELECT coalesce(max(id), 0) FROM transfer"))
}

// startAudit checks the target's books and sequence over and over, through any outage.
// The returned function stops it, and says how often the books were checked.
func startAudit(t testing.TB, target *pgtest.Database) (stop func() int64) {
	var (
		audits   atomic.Int64
		previous int64
		// seenOn is the connection that read previous.
		seenOn *pgx.Conn
		// durable is the highest id so far.
		durable int64
	)
	stopAudit := keepDoing(t, target.URL, 50*time.Millisecond, func(conn *pgx.Conn) error {
		var (
			ready                                          bool
			balance, sent, transferred, receipts, id, last int64
		)
		// The rows are as of the statement's start, and the sequence is read after that.
		if err := conn.QueryRow(context.Background(), `SELECT (SELECT bool_and(state = 'ready') FROM pgratchet.object), a.*, t.*,
				(SELECT coalesce(sum(amount), 0) FROM receipt), (SELECT last_value - (NOT is_called)::int FROM transfer_id_seq)
			FROM (SELECT coalesce(sum(balance), 0), coalesce(sum(sent), 0) FROM account) a,
				(SELECT coalesce(sum(amount), 0), coalesce(max(id), 0) FROM transfer) t`,
		).Scan(&ready, &balance, &sent, &transferred, &id, &receipts, &last); err != nil {
			return err
		}
		if conn != seenOn {
			// A setval shows at once, but a crash of the target undoes it until rows have committed after it.
			previous = durable
		}
		switch {
		case t.Failed():
		case last < previous:
			t.Errorf("the sequence went back from %d to %d", previous, last)
		case id > last:
			t.Errorf("transfer %d was visible with the sequence at %d", id, last)
		case ready && (balance != 0 || sent != transferred || sent != receipts):
			t.Errorf("the books are wrong: balance %d, sent %d, transferred %d, receipts %d", balance, sent, transferred, receipts)
		case ready:
			audits.Add(1)
		}
		previous, seenOn, durable = last, conn, max(durable, id)
		return nil
	})
	return func() int64 {
		t.Helper()
		before := audits.Load()
		pgtest.Eventually(t, "one more audit", func() bool { return t.Failed() || audits.Load() > before })
		stopAudit()
		require.False(t, t.Failed())
		return audits.Load()
	}
}
