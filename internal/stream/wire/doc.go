// Package wire has what a walsender's connection and a backlog's have in common.
package wire
