// Package await lets goroutines wait for one another, or for a condition, in ways that a context can end.
package await
