package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	instrument "go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// flushTimeout is how long an unreachable collector may delay the exit.
const flushTimeout = 2 * time.Second

// startTelemetry gives the configuration the providers that the readers and the OTEL_* variables call for.
func (a *app) startTelemetry(ctx context.Context, readers []metric.Reader) (flush func(), err error) {
	log := a.config.Logger
	var spans trace.SpanExporter
	if protocol := a.otlpProtocol("TRACES"); protocol != "" {
		if spans, err = newSpanExporter(ctx, protocol, log); err != nil {
			return nil, usageError{fmt.Errorf("the OTEL_* variables for traces: %w", err)}
		}
	}
	if protocol := a.otlpProtocol("METRICS"); protocol != "" {
		exporter, err := newMetricExporter(ctx, protocol, log)
		if err != nil {
			return nil, usageError{fmt.Errorf("the OTEL_* variables for metrics: %w", err)}
		}
		readers = append(readers, metric.NewPeriodicReader(exporter))
	}
	if spans == nil && len(readers) == 0 {
		return func() {}, nil
	}
	// Nothing of the process is described: its arguments may hold a password.
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "pgratchet"), attribute.String("service.version", buildVersion())),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn("part of OTEL_RESOURCE_ATTRIBUTES is passed over", "error", err)
	}
	var shutdowns []func(context.Context) error
	if spans != nil {
		provider := trace.NewTracerProvider(trace.WithResource(service), trace.WithBatcher(spans))
		a.config.TracerProvider, shutdowns = provider, append(shutdowns, provider.Shutdown)
	}
	if len(readers) > 0 {
		options := []metric.Option{metric.WithResource(service)}
		for _, reader := range readers {
			options = append(options, metric.WithReader(reader))
		}
		provider := metric.NewMeterProvider(options...)
		a.config.MeterProvider, shutdowns = provider, append(shutdowns, provider.Shutdown)
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		var flushes sync.WaitGroup
		for _, shutdown := range shutdowns {
			flushes.Go(func() {
				if err := shutdown(ctx); err != nil {
					log.Warn("the last of the telemetry could not be sent", "error", err)
				}
			})
		}
		flushes.Wait()
	}, nil
}

// measureLoss keeps the gauge of a lost slot, which Run has taken back with all the others. No alert would see it otherwise.
func (a *app) measureLoss() {
	if a.config.MeterProvider == nil {
		return
	}
	subscription := instrument.WithAttributes(attribute.String("subscription", a.config.Name))
	_, err := a.config.MeterProvider.Meter("github.com/pgratchet/pgratchet/cmd/pgratchet").Float64ObservableGauge("pgratchet.slot.healthy",
		instrument.WithDescription("1 unless the slot is lost or being recovered."),
		instrument.WithFloat64Callback(func(_ context.Context, observer instrument.Float64Observer) error {
			observer.Observe(0, subscription)
			return nil
		}))
	if err != nil {
		a.config.Logger.Warn("the lost slot does not show in the metrics", "error", err)
	}
}
