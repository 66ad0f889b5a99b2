package subscriber

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

const vitalsInterval = time.Second

// vitals is what a run last knew of itself. It is in memory, so that it can be told during an outage.
type vitals struct {
	mutex     sync.Mutex
	connected bool
	phase     origin.Phase
	health    origin.Health
	// lag, objects and slot are nil until they are known.
	lag     *telemetry.Lag
	objects *origin.Progress
	slot    *SlotStatus
}

func (v *vitals) update(change func(*vitals)) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	change(v)
}

// resume takes up the lag where the last run left it.
func (v *vitals) resume(sub *origin.Subscription) {
	v.update(func(v *vitals) {
		if v.phase = sub.Phase; v.lag == nil {
			v.lag = telemetry.NewLag(sub.Position, time.Now().Add(-sub.SinceCurrent))
		}
		v.lag.Reach(sub.Position)
	})
}

func (v *vitals) reach(position LSN) { v.update(func(v *vitals) { v.lag.Reach(position) }) }

// lagAge returns nil until the lag is known.
func (v *vitals) lagAge() (age *time.Duration) {
	v.update(func(v *vitals) {
		if v.lag != nil {
			age = new(v.lag.Age(time.Now()))
		}
	})
	return age
}

func (v *vitals) progress(waiting string) Progress {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	p := Progress{Phase: string(v.phase), Health: string(v.health), Connected: v.connected, Waiting: waiting}
	if v.lag != nil {
		p.LagBytes, p.LagSeconds = v.lag.Bytes(), v.lag.Age(time.Now()).Seconds()
	}
	if o := v.objects; o != nil {
		p.Ready, p.Objects, p.BytesDone, p.BytesTotal = o.Ready, o.Objects, o.BytesCopied, o.Bytes
		for _, table := range o.UnderWay {
			p.Tables = append(p.Tables, objectStatus(table))
		}
	}
	return p
}

// gauges leaves out what is not known, rather than pass it off as zero.
func (v *vitals) gauges() map[telemetry.Gauge]float64 {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	number := map[bool]float64{true: 1}
	g := map[telemetry.Gauge]float64{telemetry.Connected: number[v.connected]}
	if v.health != "" {
		g[telemetry.Healthy] = number[v.health == origin.Healthy]
	}
	if v.lag != nil {
		g[telemetry.LagBytes], g[telemetry.LagSeconds] = float64(v.lag.Bytes()), v.lag.Age(time.Now()).Seconds()
	}
	if o := v.objects; o != nil {
		g[telemetry.Objects], g[telemetry.ReadyObjects] = float64(o.Objects), float64(o.Ready)
		g[telemetry.CopiedRows], g[telemetry.CopiedBytes], g[telemetry.CopySize] = float64(o.RowsCopied), float64(o.BytesCopied), float64(o.Bytes)
	}
	if v.slot != nil {
		if g[telemetry.RetainedWAL] = float64(v.slot.RetainedBytes); v.slot.SafeBytes != nil {
			g[telemetry.SafeWAL] = float64(*v.slot.SafeBytes)
		}
	}
	return g
}

// watched reports whether anyone reads the vitals that take a query to learn.
func (c *client) watched() bool { return c.OnEvent != nil || c.MeterProvider != nil }

// publishVitals serves the metrics and sends Progress events until stop is called.
func (r *runner) publishVitals(ctx context.Context) (stop func(), err error) {
	unregister := func() error { return nil }
	if r.MeterProvider != nil {
		if unregister, err = r.observer.Measure(r.MeterProvider, r.Name, r.vitals.gauges); err != nil {
			return nil, fmt.Errorf("create the metrics: %w", err)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var ticker sync.WaitGroup
	ticker.Go(func() {
		for r.OnEvent != nil && pg.Pause(ctx, vitalsInterval) == nil {
			r.emit(r.vitals.progress(r.observer.Waiting()))
		}
	})
	return func() {
		cancel()
		ticker.Wait()
		_ = unregister() // Nothing could be done about it.
	}, nil
}
