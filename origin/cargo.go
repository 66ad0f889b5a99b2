package origin

import (
	"context"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// cargoSince is the format that added the claims. Under an older run's format, none outlives its cutover.
const cargoSince = 4

// Claims are tables and large objects of the target, by OID, that hold what a cutover has put there.
type Claims struct{ Tables, LargeObjects []uint32 }

// Claim stores more of them. It comes before they are written.
func (s Store) Claim(ctx context.Context, db pg.Querier, claims Claims) error {
	if len(claims.Tables)+len(claims.LargeObjects) == 0 {
		return nil
	}
	format, err := storedVersion(ctx, db)
	if err != nil || format < cargoSince {
		return err
	}
	_, err = db.Exec(ctx, "INSERT INTO pgratchet.cargo VALUES ($1, coalesce($2::oid[], '{}'), coalesce($3::oid[], '{}'))",
		s.Name, claims.Tables, claims.LargeObjects)
	return err
}

// Claims returns all that have been stored.
func (s Store) Claims(ctx context.Context, db pg.Querier) (claims Claims, err error) {
	format, err := storedVersion(ctx, db)
	if err != nil || format < cargoSince {
		return claims, err
	}
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT unnest(tables) FROM pgratchet.cargo WHERE subscription = $1),
		ARRAY(SELECT unnest(large_objects) FROM pgratchet.cargo WHERE subscription = $1)`, s.Name).Scan(&claims.Tables, &claims.LargeObjects)
	return claims, err
}
