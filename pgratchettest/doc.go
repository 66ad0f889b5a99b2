// Package pgratchettest lets a Go test say, in one line, that a replica must equal its source.
package pgratchettest
