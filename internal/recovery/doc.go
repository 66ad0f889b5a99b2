// Package recovery keeps a gap in the stream from going unnoticed, and closes it by whatever means the
// user has allowed.
//
//	healthy ──► lost ──► recovering ──► healthy
//
// A gap that the WAL window covers is streamed again. Any other stops the run, unless it may take a
// new slot and reconcile every table. Only proof leads back to healthy: see [origin.Recovered].
package recovery
