package telemetry

import (
	"slices"
	"strings"
	"time"
)

// Wait notes why something cannot go on, until the returned function is called.
func (o *Observer) Wait(reason string) (done func()) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.waits = append(o.waits, &reason)
	return func() {
		o.mutex.Lock()
		defer o.mutex.Unlock()
		o.waits = slices.DeleteFunc(o.waits, func(wait *string) bool { return wait == &reason })
	}
}

// noticeable is how long a wait must last to be worth telling.
const noticeable = 500 * time.Millisecond

// WaitIfSlow is Wait for what normally takes no time.
func (o *Observer) WaitIfSlow(reason string) (done func()) {
	started := make(chan func(), 1)
	timer := time.AfterFunc(noticeable, func() { started <- o.Wait(reason) })
	return func() {
		if !timer.Stop() {
			(<-started)()
		}
	}
}

// Waiting returns the current reasons as one line.
func (o *Observer) Waiting() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	var reasons []string
	for _, wait := range o.waits {
		if !slices.Contains(reasons, *wait) {
			reasons = append(reasons, *wait)
		}
	}
	return strings.Join(reasons, "; ")
}

// Waiter keeps one reason up to date. The zero reason is "not waiting".
type Waiter struct {
	observer *Observer
	done     func()
}

// Waiter returns a Waiter that is not waiting.
func (o *Observer) Waiter() *Waiter { return &Waiter{observer: o, done: func() {}} }

// Set replaces the reason.
func (w *Waiter) Set(reason string) {
	previous := w.done
	w.done = func() {}
	if reason != "" {
		w.done = w.observer.Wait(reason)
	}
	previous()
}
