// Package publication creates, reads and drops publications on the source.
package publication
