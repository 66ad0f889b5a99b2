// Package request checks what a user asks of a run, and leaves it on the target for the run to find.
package request
