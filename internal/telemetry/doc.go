// Package telemetry is how workers tell what they do: logs, spans, metrics, and what they are
// waiting for. No row value goes into a span or a metric.
package telemetry
