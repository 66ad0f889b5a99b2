// Package retention looks after the WAL that the source keeps for a subscription.
//
// The window is applied WAL that a second slot keeps, so that a target which is restored to an earlier
// state can catch up. Holding back acknowledgements instead would keep the source from shutting down.
package retention
