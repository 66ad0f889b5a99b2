// Package subscriber replicates a live PostgreSQL database into another, tables and sequences.
//
// [Run] does the work: it sets up, copies, and streams until it is stopped, and the same call
// carries on after any crash. The other functions may be called from any process, since all
// state is in the target's pgratchet schema. Everything the pgratchet command does is here.
//
// A function that returns a report returns nil with an error. Structs may gain fields, and there
// may be new kinds of [Event] and new values of [Phase], [Health] and [ObjectState].
package subscriber
