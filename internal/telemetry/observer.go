package telemetry

import (
	"context"
	"log/slog"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/pgratchet/pgratchet/internal/problem"
)

const scope = "github.com/pgratchet/pgratchet"

// Observer is shared by a subscription's workers.
type Observer struct {
	Log    *slog.Logger
	tracer trace.Tracer
	// metrics is nil unless Measure was called.
	metrics *metrics

	mutex sync.Mutex
	waits []*string
}

// New returns an observer. A nil logger or provider discards.
func New(log *slog.Logger, traces trace.TracerProvider) *Observer {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	if traces == nil {
		traces = noop.NewTracerProvider()
	}
	return &Observer{Log: log, tracer: traces.Tracer(scope)}
}

// Span runs work inside a span.
func (o *Observer) Span(ctx context.Context, name string, work func(context.Context) error, attributes ...attribute.KeyValue) error {
	ctx, span := o.tracer.Start(ctx, name, trace.WithAttributes(attributes...))
	defer span.End()
	err := work(ctx)
	if err != nil {
		// Only the SQLSTATE: a message can quote a row.
		span.SetStatus(codes.Error, problem.Code(err))
	}
	return err
}
