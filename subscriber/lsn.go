package subscriber

import (
	"database/sql"
	"database/sql/driver"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// LSN is a position in the source's write-ahead log. Later positions are greater, and zero is none.
type LSN uint64

// ParseLSN reads a position as PostgreSQL prints it, such as 0/16B3748.
func ParseLSN(text string) (LSN, error) {
	position, err := pg.ParseLSN(text)
	return LSN(position), err
}

// String returns the position as PostgreSQL prints it.
func (l LSN) String() string { return pg.LSN(l).String() }

// MarshalText is String, for JSON and flags.
func (l LSN) MarshalText() ([]byte, error) { return pg.LSN(l).MarshalText() }

// UnmarshalText is [ParseLSN].
func (l *LSN) UnmarshalText(text []byte) error { return (*pg.LSN)(l).UnmarshalText(text) }

// Value lets an LSN be a query's pg_lsn argument.
func (l LSN) Value() (driver.Value, error) { return pg.LSN(l).Value() }

// Scan lets an LSN be a query's pg_lsn result. NULL reads as zero.
func (l *LSN) Scan(value any) error {
	var text sql.NullString
	if err := text.Scan(value); err != nil || !text.Valid {
		*l = 0
		return err
	}
	return l.UnmarshalText([]byte(text.String))
}
