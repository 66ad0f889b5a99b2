package supervise

import (
	"context"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// SlotUsage is a subscription's slot as the source shows it. subscriber.SlotStatus describes the fields.
type SlotUsage struct {
	Name           string
	Exists, Active bool
	Invalidated    string
	RetainedBytes  int64
	SafeBytes      *int64
	WindowBytes    int64
}

// MeasureSlot reads it, given where the source and the target stand.
func MeasureSlot(ctx context.Context, source pg.Querier, sub *origin.Subscription, flushed, applied pg.LSN) (*SlotUsage, error) {
	current, err := slot.Inspect(ctx, source, sub.Slot)
	if err != nil {
		return nil, err
	}
	if current == nil {
		return &SlotUsage{Name: sub.Slot}, nil
	}
	usage := &SlotUsage{Name: sub.Slot, Exists: true, Active: current.ActivePID != 0, Invalidated: current.Invalidated}
	window, err := slot.Inspect(ctx, source, sub.WindowSlot)
	if err != nil {
		return nil, err
	}
	if window != nil && window.Invalidated == "" {
		// It is the older of the two that keeps WAL, and is given up first.
		usage.WindowBytes, current = applied.BytesAfter(window.Confirmed), window
	}
	usage.SafeBytes = current.SafeBytes
	if current.Restart != 0 {
		usage.RetainedBytes = flushed.BytesAfter(current.Restart)
	}
	return usage, nil
}
