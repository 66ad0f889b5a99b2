package main

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTracesAreSentOnlyIfTheVariablesAsk(t *testing.T) {
	const endpoint, address = "OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector.example"
	for _, c := range []struct {
		want      string
		variables map[string]string
	}{
		{"", nil},
		{"", map[string]string{"OTEL_SERVICE_NAME": "x", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}},
		{"", map[string]string{"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": address}},
		{"", map[string]string{endpoint: address, "OTEL_SDK_DISABLED": "TRUE"}},
		{"", map[string]string{endpoint: address, "OTEL_TRACES_EXPORTER": "none"}},
		{"", map[string]string{endpoint: address, "OTEL_TRACES_EXPORTER": "zipkin"}},
		{protocolHTTP, map[string]string{endpoint: address}},
		{protocolHTTP, map[string]string{"OTEL_TRACES_EXPORTER": "console, otlp"}},
		{protocolGRPC, map[string]string{endpoint: address, "OTEL_EXPORTER_OTLP_PROTOCOL": protocolHTTP, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"}},
	} {
		a := &app{getenv: func(name string) string { return c.variables[name] }}
		a.config.Logger = slog.New(slog.DiscardHandler)
		require.Equal(t, c.want, a.otlpProtocol("TRACES"), "%v", c.variables)
	}
}
