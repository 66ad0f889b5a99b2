package supervise

import (
	"cmp"
	"sync"
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// VitalsInterval is how often the vitals are measured and told.
const VitalsInterval = time.Second

// noticeableLag is the number of bytes from which the target has some catching up to do.
const noticeableLag = 16 << 20

// Reading is the vitals at one moment. What is not yet known is zero or nil.
type Reading struct {
	// Connected says that the stream is open.
	Connected bool
	Phase     origin.Phase
	Health    origin.Health
	// SourceLSN is the source's position when last seen.
	SourceLSN pg.LSN
	LagBytes  int64
	LagAge    *time.Duration
	// TimeLeft is that of the copy or, without one, of catching up.
	TimeLeft *time.Duration
	Objects  *origin.Progress
	Slot     *SlotUsage
}

// Vitals is safe for concurrent use.
type Vitals struct {
	healthChanged func(origin.Health)

	mutex sync.Mutex
	now   Reading
	// lag is nil until Resume.
	lag *telemetry.Lag

	copying, catchingUp telemetry.Pace
}

// NewVitals returns vitals that call healthChanged with the first health, and with each that differs from the last.
func NewVitals(healthChanged func(origin.Health)) *Vitals {
	return &Vitals{healthChanged: healthChanged}
}

func (v *Vitals) locked(work func()) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	work()
}

// Read returns the present values.
func (v *Vitals) Read() (reading Reading) {
	v.locked(func() {
		reading = v.now
		reading.TimeLeft = cmp.Or(v.copying.TimeLeft(), v.catchingUp.TimeLeft())
		if v.lag != nil {
			reading.LagBytes, reading.LagAge = v.lag.Bytes(), new(v.lag.Age(time.Now()))
		}
	})
	return reading
}

// Resume takes up what is stored, and the lag where the last run left it. It comes before Reach and SampleSource.
func (v *Vitals) Resume(sub *origin.Subscription) {
	v.locked(func() {
		v.now.Phase = sub.Phase
		if v.lag == nil {
			v.lag = telemetry.NewLag(sub.Position, time.Now().Add(-sub.SinceCurrent))
		}
		v.lag.Reach(sub.Position)
	})
	v.SetHealth(sub.Health)
}

// Reach notes where the target is.
func (v *Vitals) Reach(position pg.LSN) { v.locked(func() { v.lag.Reach(position) }) }

// SampleSource notes where the source is.
func (v *Vitals) SampleSource(position pg.LSN) {
	v.locked(func() {
		v.now.SourceLSN = position
		v.lag.Sample(position, time.Now())
		behind := v.lag.Bytes()
		if behind < noticeableLag || v.now.Phase != origin.PhaseStreaming {
			behind = 0
		}
		v.catchingUp.Note(behind, time.Now())
	})
}

// SetPhase notes the phase.
func (v *Vitals) SetPhase(phase origin.Phase) { v.locked(func() { v.now.Phase = phase }) }

// SetHealth notes the health. If that has changed, it takes as long as the user's handler does.
func (v *Vitals) SetHealth(health origin.Health) {
	var changed bool
	v.locked(func() { changed, v.now.Health = v.now.Health != health, health })
	if changed {
		v.healthChanged(health)
	}
}

// SetMeasured notes what takes a query to learn.
func (v *Vitals) SetMeasured(objects *origin.Progress, slot *SlotUsage) {
	v.locked(func() {
		v.now.Objects, v.now.Slot = objects, slot
		v.copying.Note(objects.Bytes-objects.BytesCopied, time.Now())
	})
}

// Connect notes that the stream is open, until disconnect is called.
func (v *Vitals) Connect() (disconnect func()) {
	v.locked(func() { v.now.Connected = true })
	return func() { v.locked(func() { v.now.Connected, v.now.Slot = false, nil }) }
}
