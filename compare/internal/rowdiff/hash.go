package rowdiff

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgratchet/pgratchet/internal/catalog"
)

// PostgreSQL's hash for each type will not do: that of bigint and the timestamps has only 32 bits of the value,
// and that of numeric has neither sign nor scale. Only what hashes all of its argument is used here.

// HashAlike reports whether two servers give the same text the same hash. They do not if encoding or byte order differ.
func HashAlike(ctx context.Context, from, to *pgx.Conn) (bool, error) {
	var answers [2]string
	for side, conn := range [2]*pgx.Conn{from, to} {
		err := conn.QueryRow(ctx, `SELECT current_setting('server_encoding') || ' ' || hashtextextended('byte order' COLLATE "C", 1)`).Scan(&answers[side])
		if err != nil {
			return false, err
		}
	}
	return answers[source] == answers[target], nil
}

// hashing is a way to hash a value. Each is a format for the value's SQL and a seed, and gives NULL for NULL.
type hashing string

const (
	// The value goes in as the seed, of which all 64 bits count.
	asInteger hashing = "hashint4extended(0, %[1]s::int8 # %[2]d)"
	asBoolean hashing = "hashint4extended(%[1]s::bool::int4, %[2]d)"
	asText    hashing = `hashtextextended(%[1]s::text COLLATE "C", %[2]d)`
	asUUID    hashing = "uuid_hash_extended(%[1]s, %[2]d)"
	// The hash of a float is the same for 0 and -0.
	asFloat hashing = `CASE WHEN %[1]s = 0 THEN hashtextextended(%[1]s::text COLLATE "C", %[2]d) ELSE hashfloat8extended(%[1]s, %[2]d) END`
	// asPrinted serves every type.
	asPrinted hashing = `CASE WHEN num_nulls(%[1]s) = 0 THEN hashtextextended(concat(%[1]s) COLLATE "C", %[2]d) END`
)

// asSent hashes the binary form. Before version 18, only a record's hash can reach that of bytea, and comes to the same.
func asSent(send string, major int) hashing {
	if major >= 18 {
		return hashing("hashbyteaextended(" + send + "(%[1]s), %[2]d)")
	}
	return hashing("CASE WHEN %[1]s IS NOT NULL THEN hash_record_extended(ROW(" + send + "(%[1]s)), %[2]d) END")
}

// senders are of the types that have one binary form for each text, on every server.
var senders = map[uint32]string{
	pgtype.ByteaOID: "byteasend", pgtype.NumericOID: "numeric_send", pgtype.DateOID: "date_send", pgtype.TimeOID: "time_send",
	pgtype.TimestampOID: "timestamp_send", pgtype.TimestamptzOID: "timestamptz_send",
}

// hashingOf returns the fastest way that hashes two columns alike exactly when they print alike.
func hashingOf(from, to *catalog.Column, major int) hashing {
	both := func(types ...uint32) bool {
		return slices.Contains(types, from.BaseOID) && slices.Contains(types, to.BaseOID)
	}
	switch {
	case both(pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID):
		return asInteger
	case both(pgtype.TextOID, pgtype.VarcharOID):
		return asText
	case both(pgtype.BoolOID):
		return asBoolean
	case both(pgtype.UUIDOID):
		return asUUID
	case both(pgtype.Float4OID) || both(pgtype.Float8OID):
		return asFloat
	case from.BaseOID == to.BaseOID && senders[from.BaseOID] != "":
		return asSent(senders[from.BaseOID], major)
	}
	return asPrinted
}

// hasher makes one 64-bit hash of a list of values. Its seeds are random, so no pair of rows is mistaken twice.
type hasher struct {
	seeds []int64
	// portable says that the servers do not hash alike. SHA-256 of the text, in the client's encoding, is slower but the same everywhere.
	portable bool
}

func newHasher(values int, portable bool) hasher {
	h := hasher{portable: portable}
	for range values + 1 {
		h.seeds = append(h.seeds, rand.Int64())
	}
	return h
}

// sql hashes each value under a seed of its own. Their XOR is hashed again, or in a sum two rows could trade values unseen.
func (h hasher) sql(values []string, ways []hashing) string {
	if h.portable {
		return fmt.Sprintf("('x' || encode(sha256(int8send(%d) || textsend(%s::text)), 'hex'))::bit(64)::int8", h.seeds[0], recordOf(values))
	}
	terms := []string{fmt.Sprint(h.seeds[0])}
	for i, value := range values {
		seed := h.seeds[i+1]
		terms = append(terms, fmt.Sprintf("coalesce(%s, %d)", fmt.Sprintf(string(ways[i]), "("+value+")", seed), seed))
	}
	return "hashint4extended(1, " + strings.Join(terms, " # ") + ")"
}
