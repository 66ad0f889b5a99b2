// Package cutover makes the target the database to write to.
//
//	checks ──► slow work ──► writes stop ──► drained ──► taken over ──► source released
//	                       Prepared        DrainedAt   PhaseCutOver
//
// The slow work (comparing, refreshing, preparing the way back) is done while the source is in use.
// Writes then stop in two steps. First they are paused, with table locks, while the target catches
// up. Only then is the source fenced, so that they fail. An application that turns to the
// target at its first error therefore finds the target complete. What the stream never carries is
// copied inside the fence, in the transaction whose commit is the taking over.
//
// The lower line is what is stored. A failure before that commit undoes everything. After a kill,
// the next cutover starts afresh unless the fence is up, in which case it finishes.
package cutover
