package control

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/slot"
)

// SpareSlot names the slot that replaces a handed one, which is never dropped.
func (l *Link) SpareSlot() string { return l.Name + "_own" }

// CreateSlot replaces any slot of that name that an earlier attempt left: it has lost its snapshot.
func (l *Link) CreateSlot(ctx context.Context, source *pgx.Conn, name string) (*slot.CopyPoint, error) {
	if err := slot.Drop(ctx, source, name); err != nil {
		return nil, err
	}
	return slot.Create(ctx, l.Source, name, l.Observer)
}
