// Package apply writes the source's transactions to the target, each exactly once.
//
// Whole source transactions are grouped into one target transaction, which also moves the
// stored position. Each change goes one of three ways: it is skipped if its table's copy
// already holds it, spooled if its table is not ready, and otherwise written.
//
// Writing tries three ways in turn, each inside a savepoint:
//
//  1. As sets. Each table's changes are folded to their net effect per row and written with a few
//     statements. Some keep their order: an update of a key, or of a column whose values a unique
//     index has seen handed from row to row, and a change that fires a trigger or that a trigger can
//     see. The last two are learnt from an attempt that is rolled back.
//  2. In source order, pipelined. This finds the one change to blame for a real conflict.
//  3. With conflicts resolved in the source's favour, if the user asked for that.
//
// What is not folded leaves a chain of versions that nothing can prune before the commit, so a batch
// is committed in parts before one grows long. While the target's reads wait for its disk, other
// connections read the pages a few hundred rows ahead of the one that writes.
//
// A change that does not fit may only be ahead of the target's schema. Then the batch waits a
// moment for that to be followed, and is tried again. If it takes longer, or the transaction is too
// large to try again, the table is set aside: in the batch's own transaction it goes back to
// replaying, and its changes to the spool. Any other change that does not fit is a [Conflict].
//
// This package serves package subscriber. Programs should use subscriber: only that API is
// kept stable.
package apply
