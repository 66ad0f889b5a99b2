package follow

import (
	"context"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
)

// updateLedger keeps the records of tables, columns, sequences and enums under the names that the actions give them.
func (s *survey) updateLedger(ctx context.Context, tx pgx.Tx, actions []action) error {
	if !s.AlterTarget {
		return nil
	}
	if len(actions) > 0 && actions[0].schemaRenames != nil {
		return s.renameSchemasInLedger(ctx, tx, actions[0].schemaRenames)
	}
	renamed, names := map[schema.Key][2]*shape{}, []string{}
	var interim []schema.Record
	for _, a := range actions {
		was := s.allStored[a.shape.key()]
		if was != nil && (was.Name != a.shape.Name || renamesColumn(was, a.shape)) {
			renamed[was.ledgerKey()], names = [2]*shape{was, a.shape}, append(names, was.Name.Name)
		}
		for _, key := range a.interim {
			interim = append(interim, diff.Interim(key))
		}
	}
	var (
		moved     []schema.Record
		forgotten []schema.Key
	)
	if len(names) > 0 {
		records, err := s.Store.Ledger().Named(ctx, tx, names)
		if err != nil {
			return err
		}
		for _, record := range records {
			change, concerned := renamed[record.Key.Top()]
			if !concerned {
				continue
			}
			forgotten = append(forgotten, record.Key)
			column := columnAfter(change[0], change[1], record.Key.Column)
			if column != "" || record.Key.Column == "" {
				record.Key = record.Key.Moved(change[1].ledgerKey())
				record.Key.Column = column
				moved = append(moved, record)
			}
		}
	}
	if err := s.Store.Ledger().Save(ctx, tx, moved, forgotten); err != nil {
		return err
	}
	return s.Store.Ledger().Save(ctx, tx, interim, nil)
}

// renameSchemasInLedger moves every record, since one that has only just been made does not yet know its object's OID.
func (s *survey) renameSchemasInLedger(ctx context.Context, tx pgx.Tx, renames map[string]string) error {
	records, err := s.Store.Ledger().All(ctx, tx)
	if err != nil {
		return err
	}
	var (
		moved     []schema.Record
		forgotten []schema.Key
	)
	for _, record := range records {
		if key := record.Key.SchemasRenamed(renames); key != record.Key {
			forgotten = append(forgotten, record.Key)
			record.Key = key
			moved = append(moved, record)
		}
	}
	return s.Store.Ledger().Save(ctx, tx, moved, forgotten)
}

func (s *shape) ledgerKey() schema.Key {
	return schema.Key{Class: string(s.Kind), Schema: s.Name.Schema, Name: s.Name.Name}
}

// namesOnTarget maps the number of each column that the target has to its name there.
func (s *shape) namesOnTarget() map[int16]string {
	names := map[int16]string{}
	maps.Copy(names, s.Retired)
	for _, c := range s.Columns {
		names[c.Number] = c.Name
	}
	return names
}

func renamesColumn(was, is *shape) bool {
	for number, name := range was.namesOnTarget() {
		if is.nameOnTarget(number) != name {
			return true
		}
	}
	return false
}

// columnAfter returns a target column's name after a change, or "" if it is dropped.
func columnAfter(was, is *shape, name string) string {
	for number, earlier := range was.namesOnTarget() {
		if earlier == name {
			return is.nameOnTarget(number)
		}
	}
	return name
}
