package dump

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// ShapesRows holds for the record of a table, a sequence or a type itself.
func ShapesRows(record schema.Record) bool {
	return record.SourceOID != 0 && record.Key == record.Key.Top() &&
		slices.Contains([]string{schema.KindTable, schema.KindSequence, schema.KindType}, record.Key.Class)
}

// layoutKinds are the parts whose addition changes what rows a table takes.
var layoutKinds = setOf([]string{schema.KindColumn, schema.KindTableAttach, schema.KindInherits})

// Outdated returns the tables, sequences and types that the source no longer has as some records
// of a plan describe them. One that has changed and cannot be dumped just now counts too.
func (r *Reader) Outdated(ctx context.Context, conn *pgx.Conn, records []schema.Record) (outdated []schema.Key, err error) {
	planned, recorded := map[uint32]bool{}, map[schema.Key]bool{}
	for _, record := range records {
		recorded[record.Key] = true
		if record.Catalog == schema.PGClass {
			planned[record.SourceOID] = true
		}
	}
	var pass *pass
	err = pg.RetryYielded(ctx, func() (err error) {
		pass, err = r.refresh(ctx, conn, always(func(unit uint32) bool { return planned[unit] }))
		return err
	})
	if err != nil {
		return nil, err
	}
	present := schema.NewModel(&schema.Dump{Entries: r.assemble().entries})
	differs := map[schema.Key]bool{}
	for _, record := range records {
		o := present.Find(record.Key)
		if record.SourceHash != "" && (o == nil || o.Hash() != record.SourceHash || o.Address.OID != record.SourceOID) {
			differs[record.Key.Top()] = true
		}
	}
	for _, o := range present.Objects {
		if (layoutKinds[o.Kind] || o.Key.Facet == schema.FacetUnlogged) && !recorded[o.Key] {
			differs[o.Key.Top()] = true
		}
	}
	for _, record := range records {
		unread := record.Catalog == schema.PGClass && pass.owed[record.SourceOID]
		if ShapesRows(record) && (differs[record.Key] || unread) {
			outdated = append(outdated, record.Key)
		}
	}
	r.noteResult(pass)
	return outdated, nil
}
