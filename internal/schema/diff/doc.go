// Package diff says how the target's schema differs from the source's, whose business each difference is,
// and how it is closed. Following and the proof both use it, so they cannot disagree. It does no I/O.
//
// It looks at three things: the two models, and the ledger of what came from the source.
//
//	source     target     ledger
//	has it     lacks it   -                     make it
//	has it     differs    source has changed    change it
//	has it     differs    source has not        drift: someone changed the target
//	has it     differs    no record             drift: the target had its own first
//	lacks it   has it     a record              remove it
//	lacks it   has it     no record             the target's own; drift only if it could change an answer
//
// Two texts are equal if they are the same, if they have the hashes that they had when we made one from the
// other, or if [Sides.Alike] says so. Missing tables, columns and sequences are no difference here, since
// replication reports those itself, and what cannot exist without them is passed over until they are there.
package diff
