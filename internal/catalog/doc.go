// Package catalog describes a database's tables and sequences, and what the
// connected role may do with them. It reads in bulk and changes nothing.
package catalog
