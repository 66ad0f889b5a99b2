// Command pgratchet replicates a live PostgreSQL database into another, tables and sequences.
// It only parses and prints: package subscriber does the work.
package main
