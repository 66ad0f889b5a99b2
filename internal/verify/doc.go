// Package verify compares a subscription's databases, and repairs what differs.
//
// Package compare does the comparing. While a run is streaming, it is given snapshots from
// control.Aligner, so that writes raise no false alarm, and a repair is written between two transactions of the
// stream. With no run alive, a difference counts only if the slot has nothing left to send.
package verify
