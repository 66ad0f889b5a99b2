// Package clone copies a database once: schema, rows, sequences and large objects, under one snapshot.
//
//	check and plan ──► snapshot ──► tables ──► sequences, rows, large objects ──► indexes ──► links ──► proof of the schema
//
// It takes the same steps as a subscription's first copy, and stores none of them. So it only reads the
// source, leaves nothing on the target but the copy, and after an interruption has to copy every row again.
//
// Like that copy it holds one table's lock at a time, and gives way. A table can therefore be truncated or rewritten
// after the snapshot and before its turn. Then all rows are copied again under a new snapshot, that table's first.
package clone
