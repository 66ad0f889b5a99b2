// Package dump reads a database's schema with PostgreSQL's own pg_dump, and plans how to copy it.
//
// A [Reader] keeps the entries of each unit: a relation with its parts, or all that belongs to no relation.
// A fingerprint of the catalogs says when anything has changed. A survey then reads each object's version, and pg_depend,
// which say whose text may have changed with it. Only those units are dumped again, under the survey's snapshot:
//
//	survey ──► pg_dump, less the other relations ──► survey ──► keep the units that did not change between the two
//
// The second survey is needed since pg_dump prints names and expressions from the present catalog. pg_dump also locks
// every table that it dumps, so it runs under a lookout, and in pieces when it gives way or would not fit the lock table.
// What entries need comes from pg_depend, so pieces give the same result as one whole dump.
//
// [NewPlan] and [PlanAdditions] cut what a reader found into steps, each run when it is cheapest: tables before their rows,
// a table's indexes after its rows, and foreign keys and triggers once every table is ready. Steps wait
// in the target's pgratchet schema and are deleted as they commit, so none runs twice or never.
package dump
