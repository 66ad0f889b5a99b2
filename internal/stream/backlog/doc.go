// Package backlog fetches a slot's backlog in large chunks, through SQL.
//
// A walsender makes a system call for every WAL record it reads and another for every message
// it sends, which together cost more than decoding does. The SQL functions make neither,
// and give the same messages.
//
// They can only start where a slot stands, and the real slot must stay at what is durable on the
// target. So each chunk is decoded from a temporary copy of it, moved up to the chunk's start:
//
//	the slot         durable              chunk being read        chunk being decoded
//	   ├───────────────►├─────────────────►├─────────────────────►├──────────────────►
//	                                                          the copy
//
// The result waits on the source in a held cursor, and the copy is dropped in the same round trip.
// So a slow or frozen reader keeps neither WAL nor a snapshot there, only a temporary file.
package backlog
