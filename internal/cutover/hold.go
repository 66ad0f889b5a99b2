package cutover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// lapseMargin lets a cutover that is alive undo itself before its sessions on the target are ended.
const lapseMargin = 2 * time.Second

// hold is what a cutover has while clients wait. Its connections are opened before they do.
type hold struct {
	// pause is nil without a fence, and so is gate unless the cutover switches clients or makes slots.
	pause *writePause
	gate  *gate
	// strays are the target's sessions that an undo sends back to the source.
	strays []int32
	// watcher reads the source's schema beside the drain.
	watcher *pgx.Conn
	// carrying is the transaction on carrier that completes the target. It begins once the stream is drained.
	carrier  *pgx.Conn
	carrying pgx.Tx
	// since is when clients were first made to wait.
	since time.Time
	// quiet says that the fence has ended every session.
	quiet bool
	// resumed says that an earlier process held them first.
	resumed bool
	// reloaded says that PgBouncer has been told to, and over that the target has been opened to clients.
	reloaded, over bool
}

func (h *hold) begin() {
	if h.since.IsZero() {
		h.since = time.Now()
	}
}

// waitingWriters returns the clients at the gate. watched says that this process has had one since the source was closed.
func (h *hold) waitingWriters(ctx context.Context) (clients []int32, watched bool) {
	if h.gate == nil || h.resumed {
		return nil, false
	}
	knocking, err := h.gate.knocking(ctx)
	return knocking.clients, err == nil
}

func (h *hold) closePause() {
	if h.pause != nil {
		pg.Close(h.pause.conn)
	}
}

func (h *hold) closeGate() {
	if h.gate != nil {
		pg.Close(h.gate.conn)
	}
	h.gate = nil
}

func (h *hold) closeAllButGate() {
	h.closePause()
	for _, conn := range []*pgx.Conn{h.watcher, h.carrier} {
		if conn != nil {
			pg.Close(conn)
		}
	}
}

func (h *hold) close() {
	h.closeAllButGate()
	h.closeGate()
	*h = hold{}
}

// lapseSQL has the server end a session that stays silent for so long, with its locks. That is how a frozen cutover lets go.
func lapseSQL(after time.Duration) string {
	return fmt.Sprintf("SET idle_in_transaction_session_timeout = %d; SET idle_session_timeout = %[1]d", min(after.Milliseconds(), 1<<31-1))
}

// prepareHold does all that would otherwise be done for the first time while clients wait.
func (s *switchover) prepareHold(ctx context.Context) (err error) {
	h := &s.hold
	h.resumed = s.hasBegun(stepFence)
	if !h.resumed {
		if err := requireAll(ctx, s.checkLongTransactions); err != nil {
			return err
		}
	}
	if _, err := s.catchUpInTime(ctx); err != nil {
		return err
	}
	if err := s.advanceSlots(ctx); err != nil {
		return err
	}
	lapse := lapseSQL(s.options.Timeout + lapseMargin)
	if h.watcher, h.carrier, err = pg.ConnectBoth(ctx, s.Source.WithSetup(lapse), s.Target.WithSetup(pg.AsReplica).WithSetup(lapse)); err != nil {
		return err
	}
	if err := s.requireSameSchema(ctx); err != nil {
		return err
	}
	if s.progress.Fence != nil {
		conn, err := s.Source.WithSetup(lapseSQL(s.options.Timeout)).Connect(ctx)
		if err != nil {
			return err
		}
		h.pause = &writePause{conn: conn, observer: s.Observer, oids: s.pausedTables(), holding: h.begin}
	}
	if c := s.choices(); c.fence || c.hook || c.pools || c.slots {
		if h.gate, err = newGate(ctx, s.Target.WithSetup(lapse)); err != nil {
			return err
		}
	}
	// The target's holds the cutover's lock, which --abort needs.
	return s.onBoth(ctx, lapse)
}

func (s *switchover) stopLapsing(ctx context.Context) error { return s.onBoth(ctx, lapseSQL(0)) }

func (s *switchover) onBoth(ctx context.Context, sql string) error {
	if err := pg.Script(ctx, s.sourceConn, sql); err != nil {
		return err
	}
	return pg.Script(ctx, s.targetConn, sql)
}

// requireSameSchema may run beside other work. A cutover of format 1 has no fingerprint.
func (s *switchover) requireSameSchema(ctx context.Context) error {
	now, err := s.fingerprints[0].Read(ctx, s.hold.watcher)
	switch {
	case err != nil || s.progress.Fingerprint == 0 || now == s.progress.Fingerprint:
		return err
	case s.hasBegun(stepFence):
		// Going back unasked could hide what clients have since written on the target.
		return errors.New(errSchemaChanged.Error() + ", just as it was fenced")
	}
	return errSchemaChanged
}
