// Package preflight finds, in one pass and without changing anything, all that would stop
// a subscription or surprise its user, each with its fix.
package preflight
