// Package setup checks, creates and removes a subscription.
//
// The checks find, in one pass and without changing anything, all that would stop a subscription or
// surprise its user, each with its fix.
//
// [Setup.Run] goes from nothing to the first position: checks, stored definition, the target's tables,
// publication, slot, in that order. Stopped anywhere, it carries on from what is stored.
// The source's schema may change all the while: a table that is dropped before its shape is stored is
// forgotten, and one that is newer than the dump is left for the run to add.
//
// [Setup.Reopen] admits a later run, which may bring another selection. [Setup.PlanOnce] checks and plans a clone.
//
// [Drop] removes what pgratchet created, and nothing else.
package setup
