// Package tests holds the end-to-end, fault and benchmark suites. They drive the built binary
// or the public API against real PostgreSQL servers, and know nothing of the inside.
package tests
