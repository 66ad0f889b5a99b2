// Package rowdiff finds the rows in which a target table differs from its source.
//
//  1. Each server hashes every row to 64 bits, one range of blocks at a time.
//     Twelve bits choose a bucket, of which it sends the count and the sum of the hashes.
//     Sums depend on no order, and copies of a row add up where XOR would cancel them.
//  2. If some buckets differ, both sides list those buckets' rows as hashes and addresses. Merging
//     the lists by the hash of the key tells missing, extra and different rows apart.
//  3. The keys and values of the rows to report are fetched by address.
//
// Every statement is a short transaction of its own under its side's snapshot. A lock kept from one
// to the next could deadlock, unseen by the server, with DDL that waits between two connections.
// On the source a statement waits only briefly for its lock, gives way when another session queues
// behind it, and is then repeated.
package rowdiff
