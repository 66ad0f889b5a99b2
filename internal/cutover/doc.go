// Package cutover holds what a cutover does to the databases: pausing writes, fencing the
// source, and carrying over what the stream does not.
//
// Writes stop in two steps. First they are paused, with table locks, while the target catches
// up. Only then is the source fenced, so that they fail. An application that turns to the
// target at its first error therefore finds the target complete.
package cutover
