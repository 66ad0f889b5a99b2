// Package pgbouncer talks to PgBouncer's admin console: it finds the pools that lead to a database, and pauses, reloads and resumes them.
//
// A pool here is an entry of the [databases] section, with all its users.
package pgbouncer
