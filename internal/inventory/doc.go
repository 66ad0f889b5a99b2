// Package inventory works out which of the source's tables and sequences a subscription
// replicates, and which of their columns and rows.
package inventory
