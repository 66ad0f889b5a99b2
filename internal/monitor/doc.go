// Package monitor watches, beside the workers, the source's position and the requests that other
// processes leave on the target.
package monitor
