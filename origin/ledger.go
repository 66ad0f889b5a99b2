package origin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// ledgerSince is the format that added the ledger.
const ledgerSince = 3

const recordsSQL = `SELECT class, schema_name, name, column_name, part, facet, catalog, source_oid, target_oid, source_hash, target_hash, binding, standing, put_back
	FROM pgratchet.ledger WHERE subscription = $1`

func scanRecord(row pgx.CollectableRow) (r schema.Record, err error) {
	k := &r.Key
	err = row.Scan(&k.Class, &k.Schema, &k.Name, &k.Column, &k.Part, &k.Facet,
		&r.Catalog, &r.SourceOID, &r.TargetOID, &r.SourceHash, &r.TargetHash, &r.SourceBinding, &r.Standing, &r.PutBack)
	return r, err
}

// All returns the records, oldest first. An older format has none.
func (s LedgerStore) All(ctx context.Context, db pg.Querier) ([]schema.Record, error) {
	format, err := storedVersion(ctx, db)
	if err != nil || format < ledgerSince {
		return nil, err
	}
	return pg.Collect(ctx, db, scanRecord, recordsSQL+" ORDER BY id", s.Name)
}

// Named returns the records of whatever has one of the names, in any schema, and of its parts.
func (s LedgerStore) Named(ctx context.Context, db pg.Querier, names []string) ([]schema.Record, error) {
	return pg.Collect(ctx, db, scanRecord, recordsSQL+" AND name = ANY ($2) ORDER BY id", s.Name, names)
}

// Save forgets the records of some keys, and then stores others in the place of any of their keys.
func (s LedgerStore) Save(ctx context.Context, db pg.Querier, saved []schema.Record, forgotten []schema.Key) error {
	if len(saved)+len(forgotten) == 0 {
		return nil
	}
	var old, added keyColumns
	for _, key := range forgotten {
		old.add(key)
	}
	var (
		catalogs, sourceOIDs, targetOIDs                []uint32
		sourceHashes, targetHashes, standings, putBacks []string
		bindings                                        []int64
	)
	for _, r := range saved {
		old.add(r.Key)
		added.add(r.Key)
		catalogs, sourceOIDs, targetOIDs = append(catalogs, r.Catalog), append(sourceOIDs, r.SourceOID), append(targetOIDs, r.TargetOID)
		sourceHashes, targetHashes = append(sourceHashes, r.SourceHash), append(targetHashes, r.TargetHash)
		standings, putBacks, bindings = append(standings, string(r.Standing)), append(putBacks, r.PutBack), append(bindings, r.SourceBinding)
	}
	_, err := db.Exec(ctx, `WITH forgotten AS (
			DELETE FROM pgratchet.ledger WHERE subscription = $1 AND name = ANY ($4) AND (class, schema_name, name, column_name, part, facet) IN (
				SELECT * FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[])))
		INSERT INTO pgratchet.ledger (subscription, class, schema_name, name, column_name, part, facet,
			catalog, source_oid, target_oid, source_hash, target_hash, standing, put_back, binding)
		SELECT $1, * FROM unnest($8::text[], $9::text[], $10::text[], $11::text[], $12::text[], $13::text[],
			$14::oid[], $15::oid[], $16::oid[], $17::text[], $18::text[], $19::text[], $20::text[], $21::bigint[])`,
		s.Name, old.classes, old.schemas, old.names, old.columns, old.parts, old.facets,
		added.classes, added.schemas, added.names, added.columns, added.parts, added.facets,
		catalogs, sourceOIDs, targetOIDs, sourceHashes, targetHashes, standings, putBacks, bindings)
	return err
}

// keyColumns are keys as the arguments of unnest.
type keyColumns struct{ classes, schemas, names, columns, parts, facets []string }

func (c *keyColumns) add(k schema.Key) {
	c.classes, c.schemas, c.names = append(c.classes, k.Class), append(c.schemas, k.Schema), append(c.names, k.Name)
	c.columns, c.parts, c.facets = append(c.columns, k.Column), append(c.parts, k.Part), append(c.facets, k.Facet)
}
