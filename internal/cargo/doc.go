// Package cargo carries the data that the stream never does: unlogged tables, large objects, and the user's rows in an
// extension's configuration tables.
//
// A clone copies it once. For a cutover, most of it is copied while the source is in use, and brought up to date inside the fence. What has provably not been
// written in between is passed over there. The rest is compared, and what differs is copied.
//
// The proof is the source's statistics counters. They lag while a session that has written lives on, so the first
// reading may be too low, which only costs a comparison. The second counts only if the fence has ended every session.
package cargo
