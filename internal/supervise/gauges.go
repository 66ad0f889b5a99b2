package supervise

import (
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// Gauges returns the metrics. It leaves out what is not known, rather than pass it off as zero.
func (v *Vitals) Gauges() map[telemetry.Gauge]float64 {
	r := v.Read()
	number := map[bool]float64{true: 1}
	g := map[telemetry.Gauge]float64{telemetry.Connected: number[r.Connected]}
	if r.Health != "" {
		g[telemetry.Healthy] = number[r.Health == origin.Healthy]
	}
	if r.LagAge != nil {
		g[telemetry.LagBytes], g[telemetry.LagSeconds] = float64(r.LagBytes), r.LagAge.Seconds()
	}
	if o := r.Objects; o != nil {
		g[telemetry.Objects], g[telemetry.ReadyObjects] = float64(o.Objects), float64(o.Ready)
		g[telemetry.CopiedRows], g[telemetry.CopiedBytes], g[telemetry.CopySize] = float64(o.RowsCopied), float64(o.BytesCopied), float64(o.Bytes)
	}
	if r.Slot != nil {
		g[telemetry.RetainedWAL] = float64(r.Slot.RetainedBytes)
		if r.Slot.SafeBytes != nil {
			g[telemetry.SafeWAL] = float64(*r.Slot.SafeBytes)
		}
	}
	return g
}
