package catalogs

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
)

// Reader stands in for a dump.Reader. It reads the whole schema whenever anything in it has changed.
type Reader struct {
	options     dump.Options
	fingerprint dump.Fingerprint
	// read is the fingerprint from before the last Read, or nil.
	read *int64
}

// NewReader returns a reader for one database.
func NewReader(options dump.Options) *Reader { return &Reader{options: options} }

// Changed reports whether the schema may differ from the last result.
func (r *Reader) Changed(ctx context.Context, conn *pgx.Conn) (bool, error) {
	now, err := r.fingerprint.Read(ctx, conn)
	return r.read == nil || *r.read != now, err
}

// Read is the function [Read].
func (r *Reader) Read(ctx context.Context, conn *pgx.Conn) (*schema.Dump, error) {
	before, err := r.fingerprint.Read(ctx, conn)
	if err != nil {
		return nil, err
	}
	found, err := Read(ctx, conn, r.options)
	if err == nil && len(found.Unread) == 0 {
		r.read = &before
	}
	return found, err
}

// ReadNonRelations reads the relations too, since that takes no other process.
func (r *Reader) ReadNonRelations(ctx context.Context, conn *pgx.Conn) (*schema.Dump, error) {
	return r.Read(ctx, conn)
}

// Close has nothing to close.
func (r *Reader) Close() {}
