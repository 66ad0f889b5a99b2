// Package control is how another command reaches a run, which may be on another machine.
//
// A [Link] is what every command starts from: a subscription's name, the way to its two databases,
// and the guards against having been pointed at the wrong ones. [Resync] and [Skip] check a request
// and leave it on the target for the run to find.
//
// [CatchUp] sends a marker through the source's WAL, and watches the stored state until the rows,
// the sequences and the schema have all reached it.
//
// An [Aligner] catches both databases at the same transaction while the stream runs. It holds apply,
// takes a copy point, lets apply run exactly to it, and opens a transaction on the target. That the
// transaction sees this position is the proof; the hold is only a request, and lapses if its holder dies.
package control
