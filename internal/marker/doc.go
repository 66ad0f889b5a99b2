// Package marker writes a message to the source's WAL, to name a position that the stream will reach.
package marker
