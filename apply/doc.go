// Package apply writes the source's transactions to the target, each exactly once.
//
// Whole source transactions are grouped into one target transaction, which also moves the
// stored position. Each change goes one of three ways: it is skipped if its table's copy
// already holds it, spooled if its table is not ready, and otherwise written.
//
// Writing tries three ways in turn, each inside a savepoint:
//
//  1. As sets. Each table's changes are folded to their net effect per key and written with a
//     few statements. Nobody can see the order of changes inside a transaction, except a
//     trigger: a batch that fires one goes straight to the next way.
//  2. In source order, pipelined. This gets past unique constraints that a set trips over,
//     and finds the one change to blame for a real conflict.
//  3. With conflicts resolved in the source's favour, if the user asked for that.
//
// A change that does not fit may only be ahead of the target's schema. Then the batch waits a
// moment for that to be followed, and is tried again. If it takes longer, or the transaction is too
// large to try again, the table is set aside: in the batch's own transaction it goes back to
// replaying, and its changes to the spool. Any other change that does not fit is a [Conflict].
//
// This package serves package subscriber. Programs should use subscriber: only that API is
// kept stable.
package apply
