package await

// Signal wakes the one goroutine that receives from it. A wake-up is kept until it is
// received, and several count as one.
type Signal chan struct{}

// NewSignal returns a signal with no wake-up pending.
func NewSignal() Signal { return make(Signal, 1) }

// Wake never blocks.
func (s Signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}
