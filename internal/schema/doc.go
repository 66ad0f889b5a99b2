// Package schema is the one model of a database's schema. Set-up, following and the proof all stand on it.
//
// A reader supplies an [Entry] for each item of pg_dump's table of contents, whatever its kind. [NewModel] cuts
// those into an [Object] for each thing that can change by itself: a table's entry yields its defaults, checks and
// options, and a list of privileges each of its grants. Text that it does not know stays in some object, so it is
// still compared. The package does no I/O.
package schema
