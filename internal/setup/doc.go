// Package setup takes a subscription from nothing to its first position: checks, stored definition,
// the target's tables, publication, slot, in that order. Stopped anywhere, it carries on from what is stored.
package setup
