package dump

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/schema"
)

// bindingsSQL counts a view's rule as the view. Schemas are left out, since moving an object binds nothing anew.
const bindingsSQL = `
SELECT CASE WHEN k.contypid <> 0 THEN 'pg_type'::regclass WHEN coalesce(v.oid, k.oid, f.oid) IS NOT NULL THEN 'pg_class'::regclass ELSE classid END::oid,
	coalesce(v.ev_class, nullif(k.contypid, 0), k.conrelid, f.adrelid, objid), coalesce(k.conname, '')::text,
	coalesce((SELECT attname FROM pg_attribute WHERE attrelid = f.adrelid AND attnum = f.adnum), '')::text,
	bit_xor(hashtextextended(concat_ws(' ', refclassid, refobjid, refobjsubid, deptype), 0))
FROM (SELECT DISTINCT * FROM pg_depend WHERE objid >= 16384 AND objsubid = 0 AND refobjid >= 16384 AND deptype IN ('n', 'a')
	AND refclassid <> 'pg_namespace'::regclass) d
LEFT JOIN pg_rewrite v ON classid = 'pg_rewrite'::regclass AND v.oid = objid AND v.rulename = '_RETURN'
LEFT JOIN pg_constraint k ON classid = 'pg_constraint'::regclass AND k.oid = objid AND k.contype = 'c'
LEFT JOIN pg_attrdef f ON classid = 'pg_attrdef'::regclass AND f.oid = objid
GROUP BY 1, 2, 3, 4`

func readBindings(ctx context.Context, tx pgx.Tx) (map[schema.Place]int64, error) {
	var (
		place    schema.Place
		binding  int64
		bindings = map[schema.Place]int64{}
	)
	rows, _ := tx.Query(ctx, bindingsSQL)
	_, err := pgx.ForEachRow(rows, []any{&place.Class, &place.OID, &place.Check, &place.Default, &binding}, func() error {
		bindings[place] = binding
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read what definitions refer to: %w", err)
	}
	return bindings, nil
}
