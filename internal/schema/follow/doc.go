// Package follow keeps the target's tables in step with the source's schema, with no trigger,
// extension or superuser there.
//
// It remembers the shape of each table, sequence and enum, by OID and attribute number so that a
// rename is not taken for a drop, and compares that with the source's catalog: every few seconds,
// at each marker, and whenever a streamed change does not fit.
//
// The catalog shows the present while the stream may lag, so each change is split in two.
// What makes the target accept more (a new column, a wider type, a dropped NOT NULL) is done at
// once. What makes it accept less, or would change older rows' meaning (the new column's default,
// NOT NULL, attaching a partition, dropping a table), settles once the stream has passed the change.
// In between, [Columns.Resolve] maps rows of older shapes onto the present columns.
//
// Where the stream cannot carry a change's effect, or cannot show in which order several were
// made, the table is compared with the source and repaired.
package follow
