// Package telemetry is how workers tell what they do: logs, spans, and what they are waiting for.
// No row value goes into a span.
package telemetry
