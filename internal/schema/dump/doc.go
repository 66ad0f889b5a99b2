// Package dump copies the source's schema with PostgreSQL's own pg_dump.
//
// The dump is cut into steps, each run when it is cheapest: tables before their rows, a table's
// indexes after its rows, and foreign keys and triggers once every table is ready. Steps wait
// in the target's pgratchet schema and are deleted as they commit, so none runs twice or never.
//
// pg_dump locks every table that it dumps, and fails if one is dropped meanwhile. So it always runs under
// a lookout, and a schema can be dumped in pieces: relations with --table, and all else in a dump that excludes
// every relation. pg_depend then gives the order between the pieces. [PlanAdditions] always works so.
// [NewPlan] does when a single dump gives way, fails, or would not fit the lock table.
package dump
