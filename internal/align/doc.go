// Package align catches the source and the target at the very same transaction while the
// stream runs, so that they can be compared or repaired with no change in flight.
//
// It holds apply, takes a copy point, lets apply run exactly to it, and opens a transaction on
// the target. That the transaction sees this position is the proof; the hold is only a request,
// and lapses by itself if its holder dies.
package align
