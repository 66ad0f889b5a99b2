// Package supervise is what runs beside the workers.
//
// The [Lease] makes a run the only one of its name. It is a connection to the target that holds an
// advisory lock, and that the server ends if it stays silent. Through it the run tells status how it
// is, also while the workers are down. The [Vitals] that it tells are in memory, so they outlast an outage.
//
// [Monitor] watches the source's position, and serves the requests that other processes leave on the target.
//
// The [Guard] keeps a gap in the stream from going unnoticed:
//
//	healthy ──► lost ──► recovering ──► healthy
//
// A gap that the WAL window covers is streamed again. Any other stops the run, unless it may take a
// new slot and reconcile every table. Only proof leads back to healthy: see [origin.Recovered].
//
// The [Window] is applied WAL that a second slot keeps, so that a target which is restored to an earlier
// state can catch up. Holding back acknowledgements instead would keep the source from shutting down.
package supervise
