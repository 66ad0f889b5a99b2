// Package follow keeps the target's tables in step with the source's schema, with no trigger,
// extension or superuser there, and without stopping the stream.
//
// It remembers the shape of each table, sequence and enum, by OID and attribute number so that a
// rename is not taken for a drop. It checks the source every few seconds, at each marker, and whenever
// a worker meets something that does not fit, each time no closer than it must:
//
//	any transaction? ──► a new fingerprint? ──► which relations? ──► a look at those and their kin
//
// A look reads under one snapshot, and then works through its passes. Each change is an [origin.Edit]:
// made between two batches if it is quick, and otherwise beside apply with its tables set aside.
// Dumps and new tables need no turn until they are registered.
//
// The catalog shows the present while the stream may lag, so each change is split in two.
// What loosens the target (a new column, a wider type, a dropped NOT NULL) is done at once. What tightens
// it, or would change older rows' meaning (the new column's default, NOT NULL, attaching a partition,
// dropping a table), waits until the stream has passed the change. In between, [Follower.Columns] maps
// rows of older shapes onto the present columns.
//
// Where the stream cannot carry a change's effect, or cannot show in which order several were
// made, the table is compared with the source and repaired.
package follow
