// Package drift lists how the target's schema has fallen away from the source's, with the SQL that
// closes the gap. It reads both catalogs and changes nothing.
//
// Missing tables, columns and sequences are not drift: replication reports those itself. What cannot
// exist without them is passed over until they are there.
//
// One expression prints differently on different major versions, and even after a dump and restore
// on the same one. Definitions are therefore compared without the parts that vary, and a change in
// those parts alone goes unreported.
package drift
