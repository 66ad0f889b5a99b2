// Package lease makes a run the only one of its name.
//
// The lease is a connection to the target that holds an advisory lock, and that the server ends if it
// stays silent. Through it the run tells status how it is, also while the workers are down.
package lease
