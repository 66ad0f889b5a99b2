// Package catchup waits until the target holds all that the source had committed.
//
// It sends a marker through the source's WAL, and watches the stored state until the rows, the
// sequences and the schema have all reached it.
package catchup
