package cutover

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/origin"
)

var everything = choices{compare: true, reverse: true, slots: true, fence: true, pools: true, hook: true}

func allChoices() (all []choices) {
	for bits := range 1 << 6 {
		on := func(bit int) bool { return bits&(1<<bit) != 0 }
		all = append(all, choices{on(0), on(1), on(2), on(3), on(4), on(5)})
	}
	return all
}

func TestForward(t *testing.T) {
	afresh := from(stepCatchUp, everything)
	held := []step{stepPausePools, stepPause, stepFence, stepComplete, stepSwitch, stepTakeOver, stepResume, stepTidy}
	for name, c := range map[string]struct {
		now      situation
		asked    choices
		undo, do []step
	}{
		"everything": {situation{}, everything, nil, order},
		"nothing optional": {
			situation{},
			choices{},
			nil,
			[]step{stepCatchUp, stepSurvey, stepPreload, stepRefresh, stepComplete, stepTakeOver, stepTidy},
		},
		"killed before the fence":    {situation{begun: stepTriggers}, everything, []step{stepTriggers, stepSlots, stepReverse}, afresh},
		"killed behind the fence":    {situation{begun: stepComplete, closed: true}, everything, nil, held},
		"killed after taking over":   {situation{begun: stepSwitch, closed: true, tookOver: true}, everything, nil, held[5:]},
		"done":                       {situation{tookOver: true}, everything, nil, nil},
		"read-only for its own ends": {situation{begun: stepReverse, closed: true}, everything, []step{stepReverse}, afresh},
		"the fence was lifted by hand": {
			situation{begun: stepSwitch}, everything,
			[]step{stepFence, stepPause, stepPausePools, stepTriggers, stepSlots, stepReverse},
			afresh,
		},
		"killed in a switch without a fence": {
			situation{begun: stepSwitch, unfenced: true},
			choices{hook: true},
			nil,
			[]step{stepComplete, stepSwitch, stepTakeOver, stepTidy},
		},
	} {
		t.Run(name, func(t *testing.T) {
			undo, do := forward(c.now, c.asked)
			require.Equal(t, c.undo, append([]step(nil), undo...))
			require.Equal(t, c.do, do)
		})
	}
}

func TestBegunReadsEveryStoredFormat(t *testing.T) {
	require.Equal(t, step(""), begun(nil))
	require.Equal(t, stepPause, begun(&origin.Cutover{Step: "pause", Prepared: true}))
	require.Equal(t, stepComplete, begun(&origin.Cutover{Prepared: true}))
	require.Equal(t, stepReverse, begun(&origin.Cutover{}))
}

func TestEveryStepHasItsActionAndUndo(t *testing.T) {
	for _, s := range order {
		a := new(switchover).action(s)
		require.NotNil(t, a.do, s)
		require.Equal(t, slices.Contains(undoable, s), a.undo != nil, s)
		require.True(t, a.undo == nil || s.isStored(), "a later process has to know that %s is to be undone", s)
	}
}

// world is what the steps do to the two databases and PgBouncer.
type world struct {
	stored   step
	unfenced bool
	// standing holds the steps whose effects are there.
	standing map[step]bool
	// proven says that no client has been free to write on the source since the checks began.
	proven bool
}

func (w *world) situation() situation {
	return situation{begun: w.stored, tookOver: w.standing[stepTakeOver], unfenced: w.unfenced, closed: w.standing[stepFence]}
}

func (w *world) undo(steps []step) {
	for _, s := range steps {
		delete(w.standing, s)
	}
	if len(steps) > 0 {
		w.stored, w.proven = "", false
		delete(w.standing, stepComplete)
	}
}

// cutOver is killed after so many halves of a step: storing it is one, and doing it the other. It reports whether it ended first.
func (w *world) cutOver(t *testing.T, c choices, halves int) (ended bool) {
	undo, do := forward(w.situation(), c)
	w.undo(undo)
	for _, s := range do {
		if halves--; halves < 0 {
			return false
		}
		if s.isStored() && w.stored.before(s) {
			w.stored, w.unfenced = s, !c.fence
		}
		if halves--; halves < 0 {
			return false
		}
		w.do(t, c, s)
	}
	return true
}

func (w *world) do(t *testing.T, c choices, s step) {
	switch s {
	case stepCatchUp:
		w.proven = true
	case stepSwitch, stepTakeOver:
		require.True(t, w.proven && w.standing[stepComplete], "%s comes before the target is complete", s)
		require.Equal(t, c.fence, w.standing[stepFence], "%s comes before the fence", s)
	case stepResume:
		require.True(t, w.standing[stepTakeOver], "clients are let go before the target has taken over")
		delete(w.standing, stepPausePools)
	case stepTidy:
		w.stored = ""
	}
	w.standing[s] = true
}

// kill makes the checks out of date, unless the source is closed or the user keeps clients off it.
func (w *world) kill() {
	w.proven = w.proven && (w.standing[stepFence] || w.unfenced)
}

func TestKillsLeaveAWayForwardAndAWayBack(t *testing.T) {
	halves, random := 2*len(order), rand.New(rand.NewPCG(1, 2))
	for _, c := range allChoices() {
		for range 200 {
			kills := []int{random.IntN(halves), random.IntN(halves), random.IntN(halves)}[random.IntN(3):]
			killed := func() *world {
				w := &world{standing: map[step]bool{}}
				for _, after := range kills {
					w.cutOver(t, c, after)
					w.kill()
				}
				return w
			}
			w := killed()
			require.True(t, w.cutOver(t, c, halves))
			require.Equal(t, situation{tookOver: true, unfenced: !c.fence, closed: c.fence}, w.situation())
			require.Equal(t, [3]bool{c.reverse, c.slots, false}, [3]bool{w.standing[stepReverse], w.standing[stepSlots], w.standing[stepPausePools]})

			w = killed()
			undo := backward(w.situation())
			require.True(t, slices.IsSortedFunc(undo, func(a, b step) int { return slices.Index(order, b) - slices.Index(order, a) }))
			if w.undo(undo); w.standing[stepTakeOver] {
				require.Empty(t, undo)
			} else {
				require.False(t, slices.ContainsFunc(undoable, func(s step) bool { return w.standing[s] }), "%v is left after an abort", w.standing)
			}
		}
	}
}

func TestASchemaChangeRepeatsAllButTheComparisonOfRows(t *testing.T) {
	require.Equal(t, order[2:], again(everything))
}
