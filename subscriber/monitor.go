package subscriber

import (
	"context"
	"time"

	"github.com/pgratchet/pgratchet/apply"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/internal/stream"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	monitorInterval  = 500 * time.Millisecond
	progressInterval = 30 * time.Second
)

// monitor watches the source's position, and the requests that other processes leave on the target.
type monitor struct {
	*session
	applier *apply.Worker
	// goal is what this connection must deliver to count as recovered, or zero if it is healthy.
	goal               LSN
	hold               origin.Hold
	reported, measured time.Time
}

func (s *session) monitor(ctx context.Context, applier *apply.Worker) (err error) {
	m := &monitor{session: s, applier: applier, reported: time.Now()}
	if s.sub.Health != origin.Healthy {
		if m.goal, err = stream.Mark(ctx, s.sourceConn); err != nil {
			return err
		}
	}
	if err := origin.Listen(ctx, s.targetConn); err != nil {
		return err
	}
	for {
		for _, look := range []func(context.Context) error{m.followState, m.serveHold, m.watchSource, m.measure, m.proveRecovery} {
			if err := look(ctx); err != nil {
				return err
			}
		}
		if err := origin.AwaitNudge(ctx, s.targetConn, monitorInterval); err != nil {
			return err
		}
	}
}

func (m *monitor) followState(ctx context.Context) error {
	phase, resync, err := m.store.Requests(ctx, m.targetConn)
	if err != nil {
		return err
	}
	switch m.vitals.update(func(v *vitals) { v.phase = phase }); {
	case phase == origin.PhaseCutOver:
		return errCutOver
	case resync && phase == origin.PhaseStreaming:
		// In any other phase a copy is under way, which is not worth cutting short.
		return origin.ErrResync
	}
	return nil
}

func (m *monitor) serveHold(ctx context.Context) error {
	hold, err := m.store.Hold(ctx, m.targetConn)
	previous := m.hold
	switch m.hold = hold; {
	case err != nil:
		return err
	case hold.Holder == "" && previous.Holder != "":
		return m.applier.Release(ctx)
	case hold.Holder == "" || (hold.Granted && hold.Holder == previous.Holder):
		return nil
	}
	if err := m.applier.Hold(ctx, hold.Until); err != nil {
		return err
	}
	return m.store.GrantHold(ctx, m.targetConn, hold)
}

func (m *monitor) watchSource(ctx context.Context) error {
	flushed, err := pg.Flushed(ctx, m.sourceConn)
	if err != nil {
		return err
	}
	m.sourceLSN.Store(uint64(flushed))
	if m.vitals.update(func(v *vitals) { v.lag.Sample(flushed, time.Now()) }); time.Since(m.reported) < progressInterval {
		return nil
	}
	unready, _, err := m.store.Outstanding(ctx, m.targetConn)
	m.reported = time.Now()
	m.observer.Log.Info("progress", "ready", len(m.objects)-unready, "of", len(m.objects), "lag_bytes", flushed.BytesAfter(m.applier.Position()))
	return err
}

// measure reads what only metrics and Progress events show.
func (m *monitor) measure(ctx context.Context) error {
	if !m.watched() || time.Since(m.measured) < vitalsInterval {
		return nil
	}
	m.measured = time.Now()
	objects, err := m.store.Progress(ctx, m.targetConn)
	if err != nil {
		return err
	}
	kept, err := slotStatus(ctx, m.sourceConn, m.sub, LSN(m.sourceLSN.Load()), m.applier.Position())
	m.vitals.update(func(v *vitals) { v.objects, v.slot = &objects, kept })
	return err
}

func (m *monitor) proveRecovery(ctx context.Context) error {
	if m.goal == 0 {
		return nil
	}
	current, err := slot.Inspect(ctx, m.sourceConn, m.sub.Slot)
	if err != nil || current == nil {
		return err
	}
	unready, _, err := m.store.Outstanding(ctx, m.targetConn)
	if err != nil || !origin.Recovered(m.goal, m.applier.Position(), current.Confirmed, unready) {
		return err
	}
	m.observer.Log.Info("recovered: the subscription is healthy again", "lsn", m.goal)
	m.goal = 0
	return m.setHealth(ctx, m.targetConn, origin.Healthy, "")
}
