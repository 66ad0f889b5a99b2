package telemetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Counter names something that only adds up.
type Counter int

// The counters.
const (
	Batches Counter = iota
	AppliedChanges
	AppliedWAL
	SpooledChanges
	DiscardedChanges
	SkippedChanges
	Conflicts
	SequenceAdvances
	Reconnects
)

// Gauge names something that is read when metrics are collected.
type Gauge int

// The gauges.
const (
	Connected Gauge = iota
	Healthy
	LagBytes
	LagSeconds
	Objects
	ReadyObjects
	CopiedRows
	CopiedBytes
	CopySize
	RetainedWAL
	SafeWAL
)

type definition struct{ name, unit, help string }

var counters = [...]definition{
	Batches:          {"pgratchet.apply.batches", "{batch}", "Target transactions that held streamed changes."},
	AppliedChanges:   {"pgratchet.changes.applied", "{change}", "Row changes written to the target's tables."},
	AppliedWAL:       {"pgratchet.apply.wal", "By", "Source WAL that the target has moved past."},
	SpooledChanges:   {"pgratchet.changes.spooled", "{change}", "Changes set aside for a table that was not ready."},
	DiscardedChanges: {"pgratchet.changes.discarded", "{change}", "Changes that a table's copy already held, or of a table that is not replicated."},
	SkippedChanges:   {"pgratchet.changes.skipped", "{change}", "Changes passed over at the user's request."},
	Conflicts:        {"pgratchet.conflicts", "{conflict}", "Conflicts resolved in the source's favour."},
	SequenceAdvances: {"pgratchet.sequence.advances", "{advance}", "Times that a sequence was moved forward on the target."},
	Reconnects:       {"pgratchet.reconnects", "{attempt}", "Attempts to connect again after a failure."},
}

var gauges = [...]definition{
	Connected:    {"pgratchet.connected", "", "1 while the stream is open."},
	Healthy:      {"pgratchet.slot.healthy", "", "1 unless the slot is lost or being recovered."},
	LagBytes:     {"pgratchet.lag.bytes", "By", "Source WAL that the target has not reached."},
	LagSeconds:   {"pgratchet.lag.seconds", "s", "Age of the oldest source position that the target has not reached."},
	Objects:      {"pgratchet.objects", "{object}", "Replicated tables and sequences."},
	ReadyObjects: {"pgratchet.objects.ready", "{object}", "Tables and sequences that are ready."},
	CopiedRows:   {"pgratchet.copy.rows", "{row}", "Rows copied."},
	CopiedBytes:  {"pgratchet.copy.done", "By", "How much of the source's tables has been copied."},
	CopySize:     {"pgratchet.copy.size", "By", "Size of the source's tables when they were copied."},
	RetainedWAL:  {"pgratchet.slot.retained", "By", "WAL that the slot keeps on the source."},
	SafeWAL:      {"pgratchet.slot.safe", "By", "WAL that may yet be written before the source gives the slot up."},
}

// metrics are one subscription's counters.
type metrics struct {
	counters [len(counters)]metric.Int64Counter
	labels   metric.MeasurementOption
}

// Measure reports to provider until stop is called. It must come before any worker starts.
// read returns the gauges that are known.
func (o *Observer) Measure(provider metric.MeterProvider, subscription string, read func() map[Gauge]float64) (stop func() error, err error) {
	meter := provider.Meter(scope)
	m := &metrics{labels: metric.WithAttributeSet(attribute.NewSet(attribute.String("subscription", subscription)))}
	var errs []error
	for i, d := range counters {
		m.counters[i], err = meter.Int64Counter(d.name, metric.WithUnit(d.unit), metric.WithDescription(d.help))
		errs = append(errs, err)
	}
	var (
		instruments [len(gauges)]metric.Float64ObservableGauge
		observables []metric.Observable
	)
	for i, d := range gauges {
		instruments[i], err = meter.Float64ObservableGauge(d.name, metric.WithUnit(d.unit), metric.WithDescription(d.help))
		errs, observables = append(errs, err), append(observables, instruments[i])
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, counter := range m.counters {
		// An alert on an increase needs to have seen the zero.
		counter.Add(context.Background(), 0, m.labels)
	}
	registration, err := meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		for gauge, value := range read() {
			observer.ObserveFloat64(instruments[gauge], value, m.labels)
		}
		return nil
	}, observables...)
	if err != nil {
		return nil, err
	}
	o.metrics = m
	return registration.Unregister, nil
}

// Count adds to a counter. Call it once for a batch, not for each row.
func (o *Observer) Count(counter Counter, amount int) {
	if o.metrics != nil && amount > 0 {
		o.metrics.counters[counter].Add(context.Background(), int64(amount), o.metrics.labels)
	}
}
