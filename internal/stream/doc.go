// Package stream reads a replication slot into batches.
//
// The reader fills a [Queue] that is bounded in bytes, so the source is read only as fast as
// apply asks. Status updates go out from a goroutine of their own and keep flowing while the
// queue is full; they only ever report what apply has acknowledged as durable.
package stream
