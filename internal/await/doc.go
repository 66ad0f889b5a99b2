// Package await lets goroutines wait for one another in ways that a context can end.
package await
