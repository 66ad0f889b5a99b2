// Package slot creates, inspects and drops replication slots, takes the snapshots that tables
// are copied under, and decides whether the source can still serve the stream without a gap.
//
// A marker is a message in the source's WAL, written to name a position that the stream will reach.
package slot
