package subscriber

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/inventory"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/stream"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	waitPoll = 50 * time.Millisecond
	// restartGrace lets a run that is being started again show up before its last error is believed.
	restartGrace = 5 * time.Second
)

// waiter is one call of Wait.
type waiter struct {
	*client
	mark LSN
	// reason is why the wait is not over.
	reason   string
	lastSeen time.Time
}

// Wait returns once the subscription exists, every object is ready, and all that the source
// committed before the call is on the target, sequences included. It fails early if the run has
// stopped with an error. If ctx ends first, the error says what was still missing.
func Wait(ctx context.Context, config Config) error {
	c, err := newClient(config, sourceRequired)
	if err != nil {
		return err
	}
	w := &waiter{client: c, reason: "connecting", lastSeen: time.Now()}
	for reached := false; ; {
		err := c.connected(ctx, func(source, target *pgx.Conn) error {
			reached = true
			return pg.Poll(ctx, waitPoll, func() (bool, error) { return w.poll(ctx, source, target) })
		})
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return classify(fmt.Errorf("gave up waiting: %s", w.reason), ctx.Err())
		case !problem.Transient(err) || (!reached && errors.Is(err, pg.ErrUnreachable)):
			return err
		}
		w.reason = err.Error()
		_ = pg.Pause(ctx, 4*waitPoll)
	}
}

func (w *waiter) poll(ctx context.Context, source, target *pgx.Conn) (bool, error) {
	sub, err := w.load(ctx, target)
	if errors.Is(err, ErrNotFound) {
		w.reason = err.Error()
		return false, nil
	} else if err != nil {
		return false, err
	}
	// A mark before the slot's start would never be streamed.
	if w.mark == 0 && sub.Phase != origin.PhaseSetup {
		if err := w.setMark(ctx, source, target, sub); err != nil {
			return false, err
		}
	}
	unready, resyncs, err := w.store.Outstanding(ctx, target)
	if err != nil {
		return false, err
	}
	running, err := w.store.Running(ctx, target)
	if err != nil {
		return false, err
	}
	if running {
		w.lastSeen = time.Now()
	} else if sub.LastError != "" && time.Since(w.lastSeen) > restartGrace {
		return false, &Problem{Object: "the run", Cause: "has stopped", Err: errors.New(sub.LastError)}
	}
	w.reason = shortfall(sub, running, unready+resyncs, w.mark)
	return w.reason == "", nil
}

// shortfall says what is missing, or "" if nothing is.
func shortfall(sub *origin.Subscription, running bool, unready int, mark LSN) (reason string) {
	switch {
	case !running:
		return "no run is alive; start `pgratchet run`"
	case unready > 0:
		reason = fmt.Sprintf("%d tables and sequences are not ready", unready)
	case sub.Phase != origin.PhaseStreaming:
		reason = "the subscription is in phase " + string(sub.Phase)
	case mark == 0 || sub.Position < mark:
		reason = fmt.Sprintf("the target is at %s, %d bytes before %s", sub.Position, mark.BytesAfter(sub.Position), mark)
	case sub.Sequences < mark:
		reason = "sequences are not up to date"
	default:
		return ""
	}
	for _, detail := range []string{sub.Waiting, sub.LastError} {
		if detail != "" {
			reason += "; " + detail
		}
	}
	return reason
}

func (w *waiter) setMark(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription) error {
	if err := w.requireSameSource(ctx, source, sub); err != nil {
		return err
	}
	objects, err := w.store.Objects(ctx, target)
	if err != nil {
		return err
	}
	edited, err := editedKeyless(ctx, source, objects)
	if err != nil {
		return err
	}
	for _, table := range edited {
		w.observer.Log.Warn("copying a table again: it has no replica identity, and was updated or deleted from", "table", table.Name)
		if err := w.store.RequestResync(ctx, target, []uint32{table.OID}, table.Edits); err != nil {
			return err
		}
	}
	w.mark, err = stream.Mark(ctx, source)
	return err
}

// editedKeyless returns the tables that have had updates or deletes which the stream does not
// carry, each with its new count of them.
func editedKeyless(ctx context.Context, source pg.Querier, objects []origin.Object) (edited []origin.Object, err error) {
	var (
		keyless []origin.Object
		oids    []uint32
	)
	for _, object := range objects {
		if object.Edits != nil {
			keyless, oids = append(keyless, object), append(oids, object.OID)
		}
	}
	if len(keyless) == 0 {
		return nil, nil
	}
	counts, err := inventory.EditCounts(ctx, source, oids)
	for i, count := range counts {
		if table := keyless[i]; *table.Edits != count {
			table.Edits = &count
			edited = append(edited, table)
		}
	}
	return edited, err
}
