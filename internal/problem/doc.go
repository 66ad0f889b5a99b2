// Package problem holds the error that names a cause and its fix, the one rule that decides between
// retrying and stopping, and the classes of error that callers test for and that decide the exit code.
package problem
