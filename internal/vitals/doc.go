// Package vitals holds what a run last knew of itself. It is in memory, so that it can be told during an outage.
package vitals
