// Package pgserver runs throwaway PostgreSQL servers for tests, the demo and benchmarks.
//
// [Locate] and [LocateNearest] find an installation or put one in a cache directory:
// $PGRATCHET_POSTGRES_DIR if set, /var/tmp/pgratchet-postgres for root, and pgratchet-postgres
// in the user cache directory for everyone else. Neither needs root or touches system services.
//
// [Start] makes a cluster in a temporary directory and serves it on a loopback port:
//
//	Start ──► running ──Stop, Crash──► stopped ──Close──► deleted
//	             ▲                        │
//	             └─────────Resume─────────┘
//
// [StartPooler] puts a PgBouncer in front of a server.
//
// PostgreSQL refuses to run as root, so root's servers run as nobody. On Linux a server
// dies with the process that started it, and the next Start deletes what it left behind.
package pgserver
