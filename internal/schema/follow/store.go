package follow

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/charset"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// Baseline stores the shapes that a subscription starts from: those of its tables, sequences and the enums.
// The way back starts without the columns that the old database lacks, so that its run adds them.
func Baseline(ctx context.Context, source, target *pgx.Conn, store origin.Store, sub *origin.Subscription, inv *catalog.Inventory, wayBack bool) error {
	var tables []uint32
	for _, found := range inv.Tables {
		tables = append(tables, found.OID)
	}
	for _, found := range inv.Unlogged {
		tables = append(tables, found.OID)
	}
	for _, found := range inv.Partitioned {
		if inv.TargetTables[found.Name] != nil {
			tables = append(tables, found.OID)
		}
	}
	partitions := mirroredPartitions(inv)
	tables = append(tables, partitions...)
	present, err := readShapes(ctx, source, sub.Publications, sub.Filter(), tables, inv.Sequences)
	if err != nil {
		return err
	}
	for _, oid := range partitions {
		if is := present.relation(oid); is != nil {
			is.Filled = true
		}
	}
	for oid, found := range inv.SourceTables {
		if is := present.relation(oid); is != nil && wayBack {
			lacking := inv.ColumnsOnlyOnSource(found)
			is.Columns = slices.DeleteFunc(is.Columns, func(c column) bool { return slices.Contains(lacking, c.Name) })
		}
	}
	enums, err := collectShapes(ctx, source, enumsSQL)
	if err != nil {
		return err
	}
	maps.Copy(present, enums)
	if _, err := noteNamespaces(ctx, source, present); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error {
		if err := store.Shapes().Clear(ctx, tx); err != nil {
			return err
		}
		return saveShapes(ctx, tx, store, present.sorted(""), nil)
	})
}

// mirroredPartitions returns those that are published through their root, and are partitions on the target too.
func mirroredPartitions(inv *catalog.Inventory) (partitions []uint32) {
	sent := map[uint32]bool{}
	for _, found := range inv.Tables {
		sent[found.OID] = true
	}
	for oid, found := range inv.SourceTables {
		target := inv.TargetTables[found.Name]
		if target != nil && len(target.Ancestors) > 0 && slices.ContainsFunc(found.Ancestors, func(above uint32) bool { return sent[above] }) {
			partitions = append(partitions, oid)
		}
	}
	return partitions
}

func loadShapes(ctx context.Context, db pg.Querier, store origin.Store) (shapes, error) {
	rows, err := store.Shapes().All(ctx, db)
	if err != nil {
		return nil, err
	}
	all := make(shapes, len(rows))
	for _, row := range rows {
		var s shape
		if err := charset.Unmarshal(row.Definition, &s); err != nil {
			return nil, fmt.Errorf("read the stored shape of %s %d: %w", row.Kind, row.OID, err)
		}
		all[s.key()] = &s
	}
	return all, nil
}

func saveShapes(ctx context.Context, tx pgx.Tx, store origin.Store, saved, forgotten []*shape) error {
	var savedRows, forgottenRows []origin.Shape
	for _, s := range saved {
		definition, err := charset.Marshal(s)
		if err != nil {
			return err
		}
		savedRows = append(savedRows, origin.Shape{Kind: string(s.Kind), OID: s.OID, Definition: definition})
	}
	for _, s := range forgotten {
		forgottenRows = append(forgottenRows, origin.Shape{Kind: string(s.Kind), OID: s.OID})
	}
	return store.Shapes().Save(ctx, tx, savedRows, forgottenRows)
}
