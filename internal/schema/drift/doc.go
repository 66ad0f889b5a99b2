// Package drift is the proof that the target's schema is the source's. It reads both, has package diff compare
// them, and words what is left different, with the SQL that closes the gap. It changes nothing.
//
// One pg_dump reads both sides, so every kind of object is compared. Where there is none that can, or it may not
// read a table, both sides are read from the catalogs, and the kinds that this leaves out are named.
//
// Two texts that differ are one definition if the ledger vouches for them, or if the target's server prints them
// alike on a stand-in. Only a target that can make no stand-in has them compared loosely, and that is named too.
package drift
