package subscriber

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/supervise"
	"github.com/pgratchet/pgratchet/origin"
)

// listener turns what the workers report into events.
type listener struct{ *runner }

func (l listener) Applied(end pg.LSN, commitTime time.Time, changes int) {
	l.vitals.Reach(end)
	if changes > 0 {
		l.emit(BatchApplied{LSN: LSN(end), Changes: changes, CommitTime: commitTime})
	}
}

func (l listener) Ready(object origin.Object) { l.emit(ObjectReady{objectStatus(object)}) }

func (l listener) Message(message origin.Message) {
	l.emit(Message{Commit: LSN(message.Commit), Prefix: string(message.Prefix), Content: message.Content})
}

// publishVitals serves the metrics and sends Progress events until stop is called.
func (r *runner) publishVitals(ctx context.Context) (stop func(), err error) {
	unregister := func() error { return nil }
	if r.MeterProvider != nil {
		if unregister, err = r.link.Observer.Measure(r.MeterProvider, r.Name, r.vitals.Gauges); err != nil {
			return nil, fmt.Errorf("create the metrics: %w", err)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var ticker sync.WaitGroup
	ticker.Go(func() {
		for r.OnEvent != nil && await.Pause(ctx, supervise.VitalsInterval) == nil {
			r.emit(newProgress(r.vitals.Read(), r.link.Observer.Waiting()))
		}
	})
	return func() {
		cancel()
		ticker.Wait()
		_ = unregister() // Nothing could be done about it.
	}, nil
}

func newProgress(now supervise.Reading, waiting string) Progress {
	p := Progress{Phase: Phase(now.Phase), Health: Health(now.Health), Connected: now.Connected, LagBytes: now.LagBytes, Waiting: waiting}
	if now.LagAge != nil {
		p.LagSeconds = now.LagAge.Seconds()
	}
	if now.TimeLeft != nil {
		p.SecondsLeft = new(now.TimeLeft.Seconds())
	}
	if o := now.Objects; o != nil {
		p.Ready, p.Objects, p.BytesDone, p.BytesTotal = o.Ready, o.Objects, o.BytesCopied, o.Bytes
		for _, table := range o.UnderWay {
			p.Tables = append(p.Tables, objectStatus(table))
		}
	}
	return p
}
