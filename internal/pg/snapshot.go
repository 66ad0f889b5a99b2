package pg

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Snapshot is a pg_snapshot: which transactions had finished when it was taken.
type Snapshot struct {
	text    string
	xmax    uint32
	running []uint32
}

// Sees reports whether a committed transaction is visible in the snapshot.
// Ids wrap round, so it must lie within two billion of the snapshot.
func (s *Snapshot) Sees(xid uint32) bool {
	return int32(xid-s.xmax) < 0 && !slices.Contains(s.running, xid)
}

// String returns PostgreSQL's text, or "" for nil.
func (s *Snapshot) String() string {
	if s == nil {
		return ""
	}
	return s.text
}

// ScanText reads xmin:xmax:running,running.
func (s *Snapshot) ScanText(text pgtype.Text) error {
	*s = Snapshot{text: text.String}
	for i, field := range strings.FieldsFunc(text.String, func(r rune) bool { return r == ':' || r == ',' }) {
		xid, err := strconv.ParseUint(field, 10, 64)
		switch {
		case err != nil:
			return fmt.Errorf("%q is not a snapshot: %w", text.String, err)
		case i == 1:
			s.xmax = uint32(xid)
		case i > 1:
			s.running = append(s.running, uint32(xid))
		}
	}
	return nil
}

// ExportSnapshot returns a snapshot, and the connection that holds it and takes no lock.
func ExportSnapshot(ctx context.Context, endpoint *Endpoint) (holder *pgx.Conn, snapshot string, err error) {
	if holder, err = endpoint.Connect(ctx); err != nil {
		return nil, "", err
	}
	err = Script(ctx, holder, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	if err == nil {
		err = holder.QueryRow(ctx, "SELECT pg_catalog.pg_export_snapshot()").Scan(&snapshot)
	}
	if err != nil {
		Close(holder)
		return nil, "", fmt.Errorf("take a snapshot on %s: %w", endpoint, err)
	}
	return holder, snapshot, nil
}
