// Package spool keeps, on the target, the changes of tables that are not ready for them.
// Entries are written with the stream's position and deleted by the transaction that applies
// them, so the source keeps no WAL for a long copy and each change is applied once.
package spool
