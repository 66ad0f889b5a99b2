package pg

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// LSN is a position in the source's write-ahead log. Zero means "not yet known".
type LSN uint64

// ParseLSN reads a position as PostgreSQL prints it, such as 0/16B3748.
func ParseLSN(text string) (LSN, error) {
	high, low, _ := strings.Cut(strings.TrimSpace(text), "/")
	upper, upperErr := strconv.ParseUint(high, 16, 32)
	lower, lowerErr := strconv.ParseUint(low, 16, 32)
	if upperErr != nil || lowerErr != nil {
		return 0, fmt.Errorf("%q is not an LSN: write it as PostgreSQL does, such as 0/16B3748", text)
	}
	return LSN(upper<<32 | lower), nil
}

func (l LSN) String() string { return fmt.Sprintf("%X/%X", uint32(l>>32), uint32(l)) }

// BytesAfter returns how far l is past earlier, or 0 if it is not.
func (l LSN) BytesAfter(earlier LSN) int64 { return int64(l - min(l, earlier)) }

// MarshalText prints the position as PostgreSQL does.
func (l LSN) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (l *LSN) UnmarshalText(text []byte) (err error) {
	*l, err = ParseLSN(string(text))
	return err
}

// Value lets an LSN be a query argument.
func (l LSN) Value() (driver.Value, error) { return l.String(), nil }

// ScanText lets an LSN be a query result; NULL reads as zero.
func (l *LSN) ScanText(text pgtype.Text) error {
	if !text.Valid {
		*l = 0
		return nil
	}
	return l.UnmarshalText([]byte(text.String))
}

// Epoch is 2000-01-01 in Unix time, from when PostgreSQL counts in its binary forms.
const Epoch = 946_684_800

// FlushedSQL is the newest position a server cannot lose in a crash. The insert
// position can be lost and used again, so it is never stored.
const FlushedSQL = `CASE WHEN pg_catalog.pg_is_in_recovery()
	THEN pg_catalog.pg_last_wal_replay_lsn() ELSE pg_catalog.pg_current_wal_flush_lsn() END`

// Flushed reads FlushedSQL.
func Flushed(ctx context.Context, db Querier) (position LSN, err error) {
	err = db.QueryRow(ctx, "SELECT "+FlushedSQL).Scan(&position)
	return position, err
}
