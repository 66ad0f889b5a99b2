// Package transcode turns values from PostgreSQL's text form into its binary form, which the
// target reads much faster. It does no I/O and allocates nothing per value.
//
// The stream itself stays text. Binary there would hold for every column of every table, present
// and future, whatever its type on either side. Here the choice is made by the target's type, value
// by value: each function takes only the plain spelling that a server prints, and declines the
// rest, which the caller then sends as text for the target to judge.
package transcode
