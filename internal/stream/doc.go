// Package stream reads a replication slot into batches.
//
// The reader fills a [Queue] that is bounded in bytes, so the source is read only as fast as
// apply asks. It reads from a walsender or, while that is too slow for a backlog, through
// package backlog; apply cannot tell which. Status updates go out from a goroutine of their own
// and keep flowing while the queue is full; they only ever report what apply has acknowledged as durable.
package stream
