// Package seqsync keeps the target's sequences at or ahead of the source's.
//
// The stream carries no sequence changes, so they are read: first the source's flushed
// position, then the values. Every transaction that committed before that position has had
// its effect on those values, so the position is the sequence's covered LSN. The first is LSN2.
//
//	source WAL   ──10────────20────25────30──►
//	               LSN1      │     │     LSN2: read, value 7
//	apply          ─────────►LSN3  │
//	                               └ a transaction that drew 5: skipped, 7 stands
//
// Before apply writes a batch it calls [Syncer.Cover]. A sequence already covered past the
// batch is skipped; any other is read again and advanced. All are also polled, since nextval
// alone streams nothing. Advancing only ever moves a sequence in its own direction.
//
// The set of sequences is the registry's. Each turn begins by taking over its edits.
//
// This package serves package subscriber. Programs should use subscriber: only that API is
// kept stable.
package seqsync
