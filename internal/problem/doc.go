// Package problem holds the error that names a cause and its fix, and the one
// rule that decides between retrying and stopping.
package problem
