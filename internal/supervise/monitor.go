package supervise

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	lookInterval     = 500 * time.Millisecond
	progressInterval = 30 * time.Second
)

// Applier is the apply worker.
type Applier interface {
	Position() pg.LSN
	Hold(ctx context.Context, until pg.LSN) error
	Release(ctx context.Context) error
}

// Proof leads a subscription that is recovering back to health.
type Proof interface {
	BeginProof(ctx context.Context) error
	CheckProof(ctx context.Context, applied pg.LSN) error
}

// MonitorConfig is what Run needs.
type MonitorConfig struct {
	*control.Link
	State control.State
	// SourceConn and TargetConn serve the monitor and its Proof alone while it runs.
	SourceConn, TargetConn *pgx.Conn
	Applier                Applier
	Registry               *origin.Registry
	// Workers is the target as everything that writes to it connects.
	Workers *pg.Endpoint
	Proof   Proof
	Vitals  *Vitals
	// Measure says that someone reads the vitals that take a query to learn.
	Measure bool
}

type monitor struct {
	MonitorConfig
	hold               origin.Hold
	reported, measured time.Time
	resyncAsked        await.Signal
}

// Monitor watches until it fails, or returns origin.ErrCutOver.
func Monitor(ctx context.Context, config MonitorConfig) error {
	m := &monitor{MonitorConfig: config, reported: time.Now(), resyncAsked: await.NewSignal()}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return m.watch(ctx) })
	// Apart from the watch, since an edit waits for the batch in hand.
	group.Go(func() error { return m.serveResyncs(ctx) })
	return group.Wait()
}

func (m *monitor) watch(ctx context.Context) error {
	if err := m.Proof.BeginProof(ctx); err != nil {
		return err
	}
	if err := origin.Listen(ctx, m.TargetConn); err != nil {
		return err
	}
	for {
		for _, look := range []func(context.Context) error{m.followState, m.serveHold, m.watchSource, m.measure, m.proveRecovery} {
			if err := look(ctx); err != nil {
				return err
			}
		}
		if err := origin.AwaitNudge(ctx, m.TargetConn, lookInterval); err != nil {
			return err
		}
	}
}

func (m *monitor) followState(ctx context.Context) error {
	phase, resyncs, err := m.Store.Requests(ctx, m.TargetConn)
	if err != nil {
		return err
	}
	m.Vitals.SetPhase(phase)
	if phase == origin.PhaseCutOver {
		return origin.ErrCutOver
	}
	if len(resyncs) > 0 {
		m.resyncAsked.Wake()
	}
	return nil
}

func (m *monitor) serveResyncs(ctx context.Context) error {
	for {
		select {
		case <-m.resyncAsked:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := m.beginResyncs(ctx); err != nil {
			return err
		}
	}
}

func (m *monitor) beginResyncs(ctx context.Context) error {
	conn, err := m.Workers.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(conn)
	return m.Registry.BeginResyncs(ctx, conn)
}

func (m *monitor) serveHold(ctx context.Context) error {
	hold, err := m.Store.Holds().Current(ctx, m.TargetConn)
	previous := m.hold
	m.hold = hold
	switch {
	case err != nil:
		return err
	case hold.Holder == "" && previous.Holder != "":
		return m.Applier.Release(ctx)
	case hold.Holder == "" || (hold.Granted && hold.Holder == previous.Holder):
		return nil
	}
	if err := m.Applier.Hold(ctx, hold.Until); err != nil {
		return err
	}
	return m.Store.Holds().Grant(ctx, m.TargetConn, hold)
}

func (m *monitor) watchSource(ctx context.Context) error {
	flushed, err := pg.Flushed(ctx, m.SourceConn)
	if err != nil {
		return err
	}
	m.Vitals.SampleSource(flushed)
	if time.Since(m.reported) < progressInterval {
		return nil
	}
	unready, _, err := m.Store.Objects().Outstanding(ctx, m.TargetConn)
	m.reported = time.Now()
	objects := m.Registry.Count()
	m.Observer.Log.Info("progress", "ready", objects-unready, "of", objects, "lag_bytes", flushed.BytesAfter(m.Applier.Position()))
	return err
}

// measure reads what only metrics and Progress events show, and what the time left of a copy is told from.
func (m *monitor) measure(ctx context.Context) error {
	now := m.Vitals.Read()
	copying := now.Phase == origin.PhaseCopying || (now.Objects != nil && now.Objects.BytesCopied < now.Objects.Bytes)
	if (!m.Measure && !copying) || time.Since(m.measured) < VitalsInterval {
		return nil
	}
	m.measured = time.Now()
	objects, err := m.Store.Objects().Progress(ctx, m.TargetConn)
	if err != nil {
		return err
	}
	kept, err := MeasureSlot(ctx, m.SourceConn, m.State.Sub, now.SourceLSN, m.Applier.Position())
	m.Vitals.SetMeasured(&objects, kept)
	return err
}

func (m *monitor) proveRecovery(ctx context.Context) error {
	return m.Proof.CheckProof(ctx, m.Applier.Position())
}
