// Package rowcopy moves rows from a source table to a target table with COPY, streaming the
// bytes without decoding them. The caller owns the transactions on both sides.
package rowcopy
