package dump

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// relation is a table, view or sequence: what pg_dump's --table can name.
type relation struct {
	oid  uint32
	name pg.Name
	// kind is relkind.
	kind string
	// ancestors are the partitioned tables above a partition, nearest first.
	ancestors []uint32
	// owner is the table that owns a sequence, and identity says that it does so by an identity column.
	owner    uint32
	identity bool
	// extension is the one that it is a member of, or zero.
	extension uint32
	// users is false for what pg_dump leaves out, or is told to.
	users bool
}

func (r *relation) isTable() bool    { return r.kind == "r" || r.kind == "p" }
func (r *relation) isSequence() bool { return r.kind == "S" }

const relationsSQL = `
SELECT c.oid, n.nspname, c.relname, c.relkind::text,
	ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid) WHERE c.relispartition AND relid <> c.oid),
	coalesce(o.refobjid, 0), coalesce(o.deptype = 'i', false),
	coalesce((SELECT refobjid FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e'), 0), ` + catalog.UserRelationSQL + `
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_depend o ON c.relkind = 'S' AND o.classid = c.tableoid AND o.objid = c.oid AND o.refclassid = c.tableoid AND o.deptype IN ('a', 'i')
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND `

// readRelations returns the relations c that meet a condition, in order of OID. It locks none.
func readRelations(ctx context.Context, source pg.Querier, condition string, arguments ...any) ([]*relation, error) {
	relations, err := pg.Collect(ctx, source, func(row pgx.CollectableRow) (*relation, error) {
		var r relation
		return &r, row.Scan(&r.oid, &r.name.Schema, &r.name.Name, &r.kind, &r.ancestors, &r.owner, &r.identity, &r.extension, &r.users)
	}, relationsSQL+condition+" ORDER BY c.oid", arguments...)
	if err != nil {
		return nil, fmt.Errorf("read relations: %w", err)
	}
	return relations, nil
}

// relationsWithOIDs returns those of the relations that still exist.
func relationsWithOIDs(ctx context.Context, source pg.Querier, oids []uint32) ([]*relation, error) {
	return readRelations(ctx, source, "c.oid IN (SELECT unnest($1::oid[]))", oids)
}

func oidsOf(relations []*relation) []uint32 {
	oids := make([]uint32, len(relations))
	for i, r := range relations {
		oids[i] = r.oid
	}
	return oids
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
