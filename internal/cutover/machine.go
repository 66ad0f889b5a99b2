package cutover

import (
	"slices"

	"github.com/pgratchet/pgratchet/origin"
)

// step is one part of a cutover. The names are a stored format.
type step string

const (
	stepCatchUp    step = "catch-up"
	stepCompare    step = "compare"
	stepSurvey     step = "survey"
	stepPreload    step = "preload"
	stepRefresh    step = "refresh"
	stepReverse    step = "reverse"
	stepSlots      step = "slots"
	stepTriggers   step = "triggers"
	stepPausePools step = "pause-pools"
	stepPause      step = "pause"
	stepFence      step = "fence"
	stepComplete   step = "complete"
	stepSwitch     step = "switch"
	stepTakeOver   step = "take-over"
	stepResume     step = "resume"
	stepTidy       step = "tidy"
)

var order = []step{
	stepCatchUp, stepCompare, stepSurvey, stepPreload, stepRefresh, stepReverse, stepSlots, stepTriggers,
	stepPausePools, stepPause, stepFence, stepComplete, stepSwitch, stepTakeOver, stepResume, stepTidy,
}

// undoable are the steps that leave something behind. What was copied or refreshed on the target may stay,
// and only the user can point clients back.
var undoable = []step{stepReverse, stepSlots, stepTriggers, stepPausePools, stepPause, stepFence}

// before holds for no step at all, too.
func (s step) before(other step) bool { return slices.Index(order, s) < slices.Index(order, other) }

// isStored holds for the steps that a later process must know to have been begun. After them, the phase tells.
func (s step) isStored() bool { return !s.before(undoable[0]) && s.before(stepTakeOver) }

// holdsClients holds for the steps that --timeout bounds.
func (s step) holdsClients() bool { return !s.before(stepPausePools) && s.before(stepTakeOver) }

// begun returns the furthest step of a stored cutover, or "" for none.
func begun(progress *origin.Cutover) step {
	switch {
	case progress == nil:
		return ""
	case progress.Step != "":
		return step(progress.Step)
	case progress.Prepared:
		return stepComplete
	}
	return stepReverse
}

// situation is where a cutover stands.
type situation struct {
	begun    step
	tookOver bool
	// unfenced says that it was begun without a fence, and closed that its fence is up.
	unfenced, closed bool
}

// choices are what a cutover has been asked for.
type choices struct{ compare, reverse, slots, fence, pools, hook bool }

func (c choices) wants(s step) bool {
	switch s {
	case stepCompare:
		return c.compare
	case stepReverse:
		return c.reverse
	case stepSlots:
		return c.slots
	case stepTriggers, stepPause, stepFence:
		return c.fence
	case stepPausePools, stepResume:
		return c.pools
	case stepSwitch:
		return c.pools || c.hook
	default:
		return true
	}
}

// isResumable reports whether clients may have turned to the target, so that comparing it again would prove nothing.
// Otherwise the source has been in use, and the checks are out of date.
func (s situation) isResumable() bool {
	if s.unfenced {
		return !s.begun.before(stepSwitch)
	}
	return s.closed && !s.begun.before(stepFence)
}

// forward returns the steps that finish a cutover, and those that have to be undone first.
func forward(s situation, c choices) (undo, do []step) {
	switch {
	case s.tookOver && s.begun == "":
		return nil, nil
	case s.tookOver:
		return nil, from(stepTakeOver, c)
	case s.isResumable():
		return nil, from(stepPausePools, c)
	}
	return backward(s), from(stepCatchUp, c)
}

// again returns the steps that follow a change to the source's schema. Rows that were equal still are.
func again(c choices) []step { return from(stepSurvey, c) }

func from(first step, c choices) []step {
	return slices.DeleteFunc(slices.Clone(order), func(s step) bool { return s.before(first) || !c.wants(s) })
}

// backward returns the steps to undo, last first. There is no way back from taking over.
func backward(s situation) []step {
	if s.tookOver {
		return nil
	}
	steps := slices.DeleteFunc(slices.Clone(undoable), s.begun.before)
	slices.Reverse(steps)
	return steps
}
