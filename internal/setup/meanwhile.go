package setup

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema/follow"
	"github.com/pgratchet/pgratchet/origin"
)

// errRenamed says that the checks were made under a name that a relation no longer has.
var errRenamed = errors.New("a table or sequence was renamed during set-up")

// leaveOutNewcomers takes out of the inventory what is newer than the dump. The run adds it, as it does any new table.
func leaveOutNewcomers(inv *catalog.Inventory, created map[uint32]pg.Name) {
	createdFor := make(map[pg.Name]uint32, len(created))
	for oid, name := range created {
		createdFor[name] = oid
	}
	leaveOut(inv, func(oid uint32, name pg.Name) bool {
		missing := inv.TargetTables[name] == nil && inv.TargetSequences[name] == nil
		return missing || (createdFor[name] != 0 && createdFor[name] != oid)
	})
}

func leaveOut(inv *catalog.Inventory, unwanted func(oid uint32, name pg.Name) bool) {
	inv.Tables = slices.DeleteFunc(inv.Tables, func(t *catalog.SentTable) bool { return unwanted(t.OID, t.Name) })
	inv.Unlogged = slices.DeleteFunc(inv.Unlogged, func(t *catalog.Table) bool { return unwanted(t.OID, t.Name) })
	inv.Sequences = slices.DeleteFunc(inv.Sequences, func(s *catalog.Sequence) bool { return unwanted(s.OID, s.Name) })
}

// chosenNames returns the tables and sequences that the subscription starts with.
func chosenNames(inv *catalog.Inventory) map[uint32]pg.Name {
	names := map[uint32]pg.Name{}
	for _, table := range inv.Tables {
		names[table.OID] = table.Name
	}
	for _, table := range inv.Unlogged {
		names[table.OID] = table.Name
	}
	for _, sequence := range inv.Sequences {
		names[sequence.OID] = sequence.Name
	}
	return names
}

// presentNames returns the names of those of the relations that exist.
func presentNames(ctx context.Context, source pg.Querier, oids []uint32) (map[uint32]pg.Name, error) {
	var (
		oid   uint32
		name  pg.Name
		names = map[uint32]pg.Name{}
	)
	rows, _ := source.Query(ctx, `SELECT c.oid, n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.oid IN (SELECT unnest($1::oid[]))`, oids)
	_, err := pgx.ForEachRow(rows, []any{&oid, &name.Schema, &name.Name}, func() error {
		names[oid] = name
		return nil
	})
	return names, err
}

// baseline stores the shapes of the inventory's relations, and takes out of it those that have been dropped.
// The run can only retire a table whose shape it knows.
func (s *Setup) baseline(ctx context.Context, source, target *pgx.Conn, sub *origin.Subscription, inv *catalog.Inventory) error {
	for {
		failure := pg.RetryYielded(ctx, func() error { return follow.Baseline(ctx, source, target, s.Store, sub, inv, s.Reserved) })
		chosen := chosenNames(inv)
		present, err := presentNames(ctx, source, slices.Collect(maps.Keys(chosen)))
		if err != nil {
			return err
		}
		for oid, name := range present {
			if name != chosen[oid] {
				return errRenamed
			}
		}
		if len(present) == len(chosen) {
			return failure
		}
		leaveOut(inv, func(oid uint32, _ pg.Name) bool { return present[oid] == pg.Name{} })
	}
}

// forgetStrays forgets the steps of the tables that were dropped or renamed before the baseline, and that the target keeps.
func (s *Setup) forgetStrays(ctx context.Context, source, target *pgx.Conn, inv *catalog.Inventory) error {
	dumped, err := s.steps().Tables(ctx, target)
	if err != nil {
		return err
	}
	dumped = slices.AppendSeq(dumped, maps.Keys(s.created))
	present, err := presentNames(ctx, source, dumped)
	if err != nil {
		return err
	}
	var (
		chosen = chosenNames(inv)
		strays []uint32
	)
	for _, oid := range slices.Compact(slices.Sorted(slices.Values(dumped))) {
		name, exists := present[oid]
		createdAs, created := s.created[oid]
		inPlace := exists && inv.TargetTables[name] != nil && (!created || createdAs == name)
		if inPlace || chosen[oid] != (pg.Name{}) {
			continue
		}
		strays = append(strays, oid)
	}
	if len(strays) == 0 {
		return nil
	}
	return pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error {
		if _, err := s.steps().MakeOptional(ctx, tx, strays); err != nil {
			return err
		}
		return s.steps().Replace(ctx, tx, strays, nil)
	})
}
