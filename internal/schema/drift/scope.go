package drift

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
)

func (f *finder) readScope(ctx context.Context) error {
	if err := f.widenToSubscription(ctx); err != nil {
		return err
	}
	kept, err := dump.NewScope(ctx, f.Source.Conn, f.Inventory, f.AllSelected)
	if err != nil {
		return fmt.Errorf("read what is left out: %w", err)
	}
	roles, err := pg.Collect(ctx, f.Source.Conn, pgx.RowTo[string], "SELECT rolname FROM pg_catalog.pg_roles")
	if err != nil {
		return fmt.Errorf("read the source's roles: %w", err)
	}
	f.sides.Scope = diff.Scope{
		Omitted: kept.Omitted, Unsent: kept.Unsent, Exclusions: f.Exclusions, Publications: f.Publications,
		NoOwner: f.NoOwner, NoACL: f.NoACL, WillFollow: f.WillFollow, Strict: f.Strict, SourceRoles: map[string]bool{},
	}
	for _, role := range roles {
		f.sides.Scope.SourceRoles[role] = true
	}
	return nil
}

// widenToSubscription takes in the tables that a subscription creates and does not stream, such as unlogged ones.
func (f *finder) widenToSubscription(ctx context.Context) (err error) {
	if f.sub == nil {
		return nil
	}
	inventory := *f.Inventory
	inventory.Selection, err = catalog.ReadSelection(ctx, f.Source.Conn, f.sub.Include, f.sub.Exclude)
	f.Inventory, f.AllSelected, f.Publications = &inventory, f.sub.OwnsPublications, f.sub.Publications
	return err
}
