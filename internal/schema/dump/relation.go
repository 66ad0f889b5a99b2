package dump

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// relation is a table, view or sequence: what pg_dump's --exclude-table can name.
type relation struct {
	oid  uint32
	name pg.Name
	// kind is relkind.
	kind string
	// ancestors are the partitioned tables above a partition, nearest first.
	ancestors []uint32
	// detaching says that a concurrent detach of this partition has begun.
	detaching bool
	// owner is the table that owns a sequence, and identity says that it does so by an identity column.
	owner    uint32
	identity bool
	// sequences are those that a table owns.
	sequences []uint32
	// users is false for what pg_dump leaves out, or is told to.
	users bool
	// denied says that we may not take the lock that pg_dump takes.
	denied    bool
	populated bool
}

func (r *relation) isTable() bool    { return r.kind == "r" || r.kind == "p" }
func (r *relation) isSequence() bool { return r.kind == "S" }

const deniedSQL = `CASE WHEN c.relkind IN ('r', 'p')
	THEN (has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE')) IS FALSE ELSE false END`

const relationsSQL = `
SELECT c.oid, n.nspname, c.relname, c.relkind::text, coalesce(i.inhparent, 0), coalesce(i.inhdetachpending, false),
	coalesce(o.refobjid, 0), coalesce(o.deptype = 'i', false), ` + catalog.UserRelationSQL + `, ` + deniedSQL + `, c.relispopulated
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN LATERAL (SELECT * FROM pg_inherits WHERE c.relispartition AND inhrelid = c.oid LIMIT 1) i ON true
LEFT JOIN LATERAL (SELECT * FROM pg_depend WHERE c.relkind = 'S' AND classid = c.tableoid AND objid = c.oid
	AND refclassid = c.tableoid AND deptype IN ('a', 'i') LIMIT 1) o ON true
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND c.oid >= 16384`

// readRelations returns all that are not built in. It locks none.
func readRelations(ctx context.Context, db pg.Querier) (map[uint32]*relation, error) {
	var (
		r         relation
		parent    uint32
		relations = map[uint32]*relation{}
		parents   = map[uint32]uint32{}
	)
	rows, _ := db.Query(ctx, relationsSQL)
	_, err := pgx.ForEachRow(rows, []any{
		&r.oid, &r.name.Schema, &r.name.Name, &r.kind, &parent, &r.detaching, &r.owner, &r.identity, &r.users, &r.denied, &r.populated,
	}, func() error {
		found := r
		relations[r.oid], parents[r.oid] = &found, parent
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read relations: %w", err)
	}
	for oid, r := range relations {
		for above := parents[oid]; above != 0; above = parents[above] {
			r.ancestors = append(r.ancestors, above)
		}
		if owner := relations[r.owner]; owner != nil {
			owner.sequences = append(owner.sequences, oid)
		}
	}
	return relations, nil
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
