// Package origin records where the target stands, in the target's own pgratchet schema:
// the stream position, and each object's state and three positions. All stored state and all its
// SQL is here, the spool, the shapes and the schema steps too, each behind its own part of a [Store].
//
//	        table                                sequence
//	LSN1    from here its changes are kept       the same
//	LSN2    the snapshot it was copied under     the source's position when it was read
//	LSN3    where apply took it over             apply's position when its sync finished
//
// For a table LSN1 ≤ LSN2 ≤ LSN3. A sequence ignores snapshots and is read at "now", so its
// LSN3 can lie before its LSN2. One rule serves both: see [Object.Skips].
//
// The position says that every transaction whose commit record starts before it is on the
// target. It is written in the transaction that it describes.
//
// While workers run, they share a [Registry] of the objects. An [Edit] changes it between two
// batches, and a [Claim] keeps a table's sync from running across one.
//
// This package serves package subscriber and its workers. Programs should use subscriber:
// only that API is kept stable.
package origin
