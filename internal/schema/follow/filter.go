package follow

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// LoadFilter returns a subscription's filter, with all that it has matched under earlier names.
func LoadFilter(ctx context.Context, target pg.Querier, store origin.Store, choice origin.Choice) (catalog.Filter, error) {
	if choice.Filter().Empty() {
		return catalog.Filter{}, nil
	}
	stored, err := loadShapes(ctx, target, store)
	return stored.filter(choice), err
}

// Filter is LoadFilter for the workers.
func (f *Follower) Filter() catalog.Filter { return f.view.Load().shapes.filter(f.Definition.Choice) }

func (all shapes) filter(choice origin.Choice) catalog.Filter {
	filter := choice.Filter()
	if filter.Empty() {
		return filter
	}
	filter.Earlier = map[uint32]catalog.Matches{}
	for _, s := range all.sorted(table) {
		matches := catalog.Matches{Where: s.Where, Columns: map[int16][]string{}, Spelt: map[int16]catalog.Spellings{}}
		for _, c := range s.Columns {
			if c.isWithheld() {
				matches.Columns[c.Number] = c.Withheld
			}
			if c.Spelt != nil {
				matches.Spelt[c.Number] = c.Spelt
			}
		}
		filter.Earlier[s.OID] = matches
	}
	return filter
}

// noteNarrowings gives tables what the filter says of them now.
func (all shapes) noteNarrowings(ctx context.Context, source pg.Querier, filter catalog.Filter) error {
	narrowings, err := filter.Resolve(ctx, source, oidsOf(all.sorted(table)))
	for oid, narrowing := range narrowings {
		s := all.relation(oid)
		s.Where = narrowing.Where
		for i, c := range s.Columns {
			s.Columns[i].Spelt = narrowing.Spelt[c.Name]
			if narrowing.Withholds(c.Name) {
				s.Columns[i].Withheld, s.Columns[i].Missing = narrowing.Columns[c.Name], nil
			}
		}
	}
	return err
}

// refiltered returns the tables that are published with other conditions than they should now be.
func (s *survey) refiltered() (oids []uint32) {
	for _, was := range s.stored.sorted(table) {
		is := s.present[was.key()]
		if is != nil && s.objects[was.OID] != nil && !s.withdrawn[was.OID] && !slices.Equal(was.Where, is.Where) {
			oids = append(oids, was.OID)
		}
	}
	return oids
}

// findObjections refuses the new tables that cannot be filtered.
func (s *survey) findObjections(ctx context.Context) (err error) {
	s.objections = map[uint32]catalog.Objection{}
	if s.filter.Empty() {
		return nil
	}
	for _, found := range s.Tables {
		if s.objections[found.OID], err = s.ObjectToStream(ctx, s.source, found); err != nil {
			return err
		}
	}
	s.findNew()
	return nil
}

// followFilter deals with a table or a column that has come under the filter, or out from under it.
func (s *survey) followFilter(a *action, was *shape, target *catalog.Table) {
	var withheld []string
	for _, now := range a.shape.Columns {
		old := was.column(now.Number)
		switch {
		case old == nil || old.isWithheld() == now.isWithheld():
		case now.isWithheld():
			withheld, a.remaps = append(withheld, now.Name), true
		case s.objects[was.OID] != nil:
			a.repair = "a column is no longer left out"
		}
	}
	loosen := func(sql string) { a.add(statement{sql: sql, stage: stageInherit, optional: !s.AlterTarget}) }
	if len(withheld) > 0 {
		loosen(dropRulesSQL(target.OID, withheld))
		loosen("UPDATE ONLY " + target.Name.Quoted() + " SET " + pg.List(withheld, func(name string) string { return pg.Ident(name) + " = DEFAULT" }))
	}
	if len(a.shape.Where) > 0 && len(was.Where) == 0 {
		loosen(dropReferencesSQL(target.OID))
	}
}

// aboveSQL is a target table and those whose rules bind its rows, with their distance from it.
const aboveSQL = `WITH RECURSIVE above(oid, level) AS (SELECT %d::oid, 0 UNION SELECT inhparent, level + 1 FROM pg_inherits JOIN above ON inhrelid = oid)`

// dropRulesSQL drops the constraints, unique indexes and NOT NULLs that rows without some columns would break.
func dropRulesSQL(table uint32, columns []string) string {
	return eachSQL(fmt.Sprintf(aboveSQL+`, withheld AS (
			SELECT a.*, level FROM above JOIN pg_attribute a ON attrelid = above.oid WHERE attname IN (%s)
		), users AS (
			SELECT classid, objid FROM withheld JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum
		) SELECT sql FROM (
			SELECT format('ALTER TABLE %%s DROP CONSTRAINT IF EXISTS %%I', conrelid::regclass, conname), (contype <> 'f')::int, 0 FROM pg_constraint k
			WHERE (k.tableoid, k.oid) IN (TABLE users) AND contype <> 'n' AND coninhcount = 0 AND conparentid = 0
			UNION ALL SELECT format('DROP INDEX IF EXISTS %%s', oid::regclass), 2, 0 FROM pg_index JOIN pg_class c ON c.oid = indexrelid
			WHERE (c.tableoid, c.oid) IN (TABLE users) AND indisunique AND NOT relispartition
			UNION ALL SELECT format('ALTER TABLE %%s ALTER COLUMN %%I DROP NOT NULL', attrelid::regclass, attname), 3, level FROM withheld
			WHERE attnotnull AND attidentity = ''
		) AS due(sql, stage, level) ORDER BY stage, level DESC`, table, pg.List(columns, pg.Literal)))
}

// dropReferencesSQL drops the foreign keys that point at a table of which only some rows arrive.
func dropReferencesSQL(table uint32) string {
	return eachSQL(fmt.Sprintf(aboveSQL+` SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname) FROM pg_constraint
		WHERE contype = 'f' AND conparentid = 0 AND confrelid IN (SELECT oid FROM above)`, table))
}

// eachSQL runs the statements that a query returns.
func eachSQL(query string) string {
	return "DO " + pg.Literal("DECLARE due_sql text; BEGIN FOR due_sql IN "+query+" LOOP EXECUTE due_sql; END LOOP; END")
}

// narrowed is Inventory.Narrowed with the filtered tables outside the survey, at which a new foreign key may point.
func (s *survey) narrowed() []*catalog.SentTable {
	tables := s.Narrowed()
	for _, was := range s.allStored.sorted(table) {
		if len(was.Where) > 0 && !s.scope[was.OID] {
			tables = append(tables, &catalog.SentTable{Table: &catalog.Table{OID: was.OID}, RowFilter: was.Where[0]})
		}
	}
	return tables
}
