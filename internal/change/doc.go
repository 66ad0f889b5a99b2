// Package change holds what the source streams, rows and the relations that describe them,
// and decodes it from pgoutput's protocol version 1. It does no I/O.
//
// Values stay in their wire form, so decoding allocates nothing per column, and malformed
// input is an error, never a panic.
package change
