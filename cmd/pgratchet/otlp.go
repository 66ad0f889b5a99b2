package main

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
)

const (
	protocolHTTP = "http/protobuf"
	protocolGRPC = "grpc"
)

// otlpProtocol says how the OTEL_* variables ask for TRACES or METRICS to be sent, or "" if they do not.
// A value that it cannot serve is only a warning, since such variables are often set for a whole machine.
func (a *app) otlpProtocol(signal string) string {
	get := func(name string) string { return strings.ToLower(strings.TrimSpace(a.getenv("OTEL_" + name))) }
	setting := func(name string) string {
		return cmp.Or(get("EXPORTER_OTLP_"+signal+"_"+name), get("EXPORTER_OTLP_"+name))
	}
	exporters := get(signal + "_EXPORTER")
	switch {
	case get("SDK_DISABLED") == "true", exporters == "none", exporters == "" && setting("ENDPOINT") == "":
		return ""
	case exporters != "" && !slices.Contains(splitPatterns([]string{exporters}), "otlp"):
		a.config.Logger.Warn("OTEL_"+signal+"_EXPORTER must be otlp or none, so nothing is sent", "value", exporters)
		return ""
	}
	protocol := cmp.Or(setting("PROTOCOL"), protocolHTTP)
	if protocol != protocolHTTP && protocol != protocolGRPC {
		a.config.Logger.Warn("the OTLP protocol must be http/protobuf or grpc; using http/protobuf", "value", protocol)
		return protocolHTTP
	}
	return protocol
}

func newSpanExporter(ctx context.Context, protocol string, log *slog.Logger) (_ trace.SpanExporter, err error) {
	e := spanExporter{log: log}
	if protocol == protocolGRPC {
		e.SpanExporter, err = otlptracegrpc.New(ctx)
	} else {
		e.SpanExporter, err = otlptracehttp.New(ctx)
	}
	return e, err
}

func newMetricExporter(ctx context.Context, protocol string, log *slog.Logger) (_ metric.Exporter, err error) {
	e := metricExporter{log: log}
	if protocol == protocolGRPC {
		e.Exporter, err = otlpmetricgrpc.New(ctx)
	} else {
		e.Exporter, err = otlpmetrichttp.New(ctx)
	}
	return e, err
}

// spanExporter and metricExporter log their failures, which the SDK would print past the log's format.
type spanExporter struct {
	trace.SpanExporter
	log *slog.Logger
}

func (e spanExporter) ExportSpans(ctx context.Context, spans []trace.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.log.Warn("traces could not be sent", "error", err)
	}
	return nil
}

type metricExporter struct {
	metric.Exporter
	log *slog.Logger
}

func (e metricExporter) Export(ctx context.Context, metrics *metricdata.ResourceMetrics) error {
	if err := e.Exporter.Export(ctx, metrics); err != nil {
		e.log.Warn("metrics could not be sent", "error", err)
	}
	return nil
}
