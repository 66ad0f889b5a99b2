// Demo replicates a small shop's database between two throwaway servers while orders come in, switches
// the writer over through PgBouncer, and prints each command that it runs. Start it with `make demo`, which builds bin/pgratchet first.
package main
