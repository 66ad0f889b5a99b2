// Package dump copies the source's schema with PostgreSQL's own pg_dump.
//
// The dump is cut into steps, each run when it is cheapest: tables before their rows, a table's
// indexes after its rows, and foreign keys and triggers once every table is ready. Steps wait
// in the target's pgratchet schema and are deleted as they commit, so none runs twice or never.
package dump
