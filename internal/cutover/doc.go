// Package cutover hands a source's writers over to the target.
//
// It is a state machine of steps, whose order and undoing are pure functions in machine.go. Each step is stored before
// it begins and can be repeated, and so can its undo.
//
//	slow work ──► pause ──► fence ──► complete ──► switch ──► take over ──► resume, tidy up
//	└─ a kill: undo, start afresh ─┘└── a kill: go on from the pause ──┘└── no way but forward ──┘
//
// The slow work is done while the source is in use. Writers are then made to wait, in PgBouncer and behind table
// locks, while the target catches up. Only then is the source fenced, so that they fail: an application that turns
// to the target at its first error finds it complete.
//
// From the drain on, a gate of locks on the target holds its writers, so that an undo strands no write there.
// The user's own switch may wait for such a writer. So the first to arrive during it has the target take over.
package cutover
