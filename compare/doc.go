// Package compare tells whether one PostgreSQL database holds what another does: every row, every
// sequence and the schema around them. It needs only SELECT, works on standbys and writes nothing.
// With a pg_dump that can read both sides it compares every kind of object, and without one the common kinds.
//
// Rows are hashed on the servers, under one snapshot for each side, and only those that may differ
// are looked at further. Columns are matched by name, and a value is equal if the target holds what
// it would make of the source's text, so the two sides may differ in version, encoding, collation,
// column order and column types. Tables and columns that only the target has are ignored, unless
// [Options.Strict] is set. [Between] takes pools as well as connection strings.
//
// Two databases that are being written are equal only under snapshots that match; see
// [Options.SourceSnapshot]. For a running subscription, package subscriber provides those.
//
// The source's application comes first. A read waits only briefly for a lock, gives way within a second
// to a session that queues behind it, and is then repeated. A snapshot that compare took itself is also
// given up when CREATE INDEX CONCURRENTLY waits for it, and the remaining tables get a new one.
package compare
