// Package compare tells whether one PostgreSQL database holds what another does: every row, every
// sequence and the schema around them. It needs only SELECT and writes nothing.
package compare
