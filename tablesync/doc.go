// Package tablesync brings each table from nothing to ready, while apply runs beside it.
//
//	registered ──► copying ──► indexing ──► replaying ──► ready
//	   LSN1         LSN2                                  LSN3
//
// From LSN1 apply keeps the table's changes in the spool. The table is copied under a snapshot
// that holds exactly the transactions before LSN2, and then gets its indexes. The spool is
// replayed from LSN2 on, and between two of its batches apply takes the table over, at LSN3.
//
// Every state is stored with the work it describes, so a crash repeats only the step in flight.
// A large table is copied in ranges of blocks that commit one by one, under this invariant:
// the copied ranges hold exactly the rows that those blocks held at LSN2. To go on under a
// newer snapshot, each row that the spool says has changed between the two is deleted, and
// copied again if it now lies in a copied range. Rows that did not change have not moved,
// unless the table was rewritten, and then it starts afresh. A table whose changes cannot be
// told apart by key is finished under one snapshot, however long that takes.
//
// The syncer lives as long as apply does. It claims each table that the registry has as not ready,
// and copies those that it has claimed in a round, under a snapshot taken afterwards. An edit revokes
// a table's claim; the table is then claimed again, and goes on from what is stored. So does one that
// has to wait for the schema to be followed. A table that apply has set aside comes in at replaying.
//
// On the source a sync holds one table's lock at a time, and only while it reads. When the application
// queues behind it, the range in hand is dropped and the finished ones are kept.
//
// This package serves package subscriber. Programs should use subscriber: only that API is
// kept stable.
package tablesync
