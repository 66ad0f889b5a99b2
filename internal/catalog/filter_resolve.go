package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/sqltext"
)

// Narrowing is what a filter leaves out of one table.
type Narrowing struct {
	// Where holds the texts that match it, and Condition is all their conditions, or "".
	Where     []string
	Condition string
	// Spelt has the columns that the conditions use, by their present names.
	Spelt map[string]Spellings
	// Columns holds the texts that match each column which stays behind, or one that it is generated from.
	Columns map[string][]string
}

// Withholds reports whether a column stays behind.
func (n Narrowing) Withholds(column string) bool { return len(n.Columns[column]) > 0 }

// forebear is a column of a table, or of one that the table is a partition or a child of. A table without columns has one without a name.
type forebear struct {
	Table, Holder uint32
	Schema, Name  string
	Number        int16
	Column        string
	// MadeFrom are the columns that it is generated from.
	MadeFrom []string
}

const forebearsSQL = `WITH RECURSIVE lineage(member, oid) AS (
		SELECT oid, oid FROM unnest($1::oid[]) AS oid UNION SELECT member, inhparent FROM lineage JOIN pg_catalog.pg_inherits ON inhrelid = oid
	)
	SELECT member, c.oid, n.nspname::text, c.relname::text, coalesce(a.attnum, 0::int2), coalesce(a.attname::text, ''), ARRAY(
		SELECT used.attname::text FROM pg_catalog.pg_attrdef e
		JOIN pg_catalog.pg_depend d ON d.classid = e.tableoid AND d.objid = e.oid AND d.refobjid = e.adrelid AND d.refobjsubid <> e.adnum
		JOIN pg_catalog.pg_attribute used ON used.attrelid = e.adrelid AND used.attnum = d.refobjsubid
		WHERE a.attgenerated <> '' AND e.adrelid = c.oid AND e.adnum = a.attnum)
	FROM lineage JOIN pg_catalog.pg_class c USING (oid) JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
	LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped`

// Resolve finds what is left out of each of some tables. What is said of a table holds for its partitions and children.
func (f Filter) Resolve(ctx context.Context, source pg.Querier, oids []uint32) (map[uint32]Narrowing, error) {
	narrowings := map[uint32]Narrowing{}
	rules, err := f.Parse()
	if err != nil || f.Empty() {
		return narrowings, err
	}
	forebears, err := pg.Collect(ctx, source, pgx.RowToStructByPos[forebear], forebearsSQL, oids)
	if err != nil {
		return nil, fmt.Errorf("read the filtered tables: %w", err)
	}
	byTable := map[uint32][]forebear{}
	for _, found := range forebears {
		byTable[found.Table] = append(byTable[found.Table], found)
	}
	for oid, columns := range byTable {
		narrowings[oid] = rules.narrow(columns, f.Earlier)
	}
	return narrowings, nil
}

func (r Rules) narrow(forebears []forebear, earlier map[uint32]Matches) Narrowing {
	narrowing := Narrowing{Columns: map[string][]string{}, Spelt: map[string]Spellings{}}
	var conditions []string
	for _, one := range r.rows {
		if slices.ContainsFunc(forebears, func(f forebear) bool { return one.namesTable(f) || slices.Contains(earlier[f.Holder].Where, one.text) }) {
			narrowing.Where, conditions = append(narrowing.Where, one.text), append(conditions, narrowing.respell(one, forebears, earlier))
		}
	}
	narrowing.Condition = pg.And(conditions...)
	for _, one := range r.columns {
		matched := map[string]bool{}
		for _, f := range forebears {
			named := f.Number != 0 && one.namesTable(f) && one.column.Matches(pg.Name{Name: f.Column})
			matched[f.Column] = matched[f.Column] || named || slices.Contains(earlier[f.Holder].Columns[f.Number], one.text)
		}
		for _, f := range forebears {
			derived := slices.ContainsFunc(f.MadeFrom, func(name string) bool { return matched[name] })
			if f.Holder == f.Table && (matched[f.Column] || derived) {
				narrowing.Columns[f.Column] = append(narrowing.Columns[f.Column], one.text)
			}
		}
	}
	return narrowing
}

// respell returns a rule's condition with the present names of the columns that it first matched, and notes those.
func (n Narrowing) respell(one rule, forebears []forebear, earlier map[uint32]Matches) string {
	present := map[string]string{}
	for _, f := range forebears {
		if spelt := earlier[f.Holder].Spelt[f.Number][one.text]; spelt != "" {
			present[spelt] = f.Column
		} else if f.Number != 0 && present[f.Column] == "" {
			present[f.Column] = f.Column
		}
	}
	condition := sqltext.Lex(one.condition)
	for i := range condition.Len() {
		spelt := condition.Folded(i)
		column := present[spelt]
		if column == "" || condition.Token(i+1) == "(" {
			continue
		}
		if n.Spelt[column] == nil {
			n.Spelt[column] = Spellings{}
		}
		n.Spelt[column][one.text] = spelt
		if column != spelt {
			condition = sqltext.Lex(condition.Replace(condition.Slice(i, i+1), pg.Ident(column)))
		}
	}
	return condition.String()
}

func (r rule) namesTable(f forebear) bool {
	return r.table.Matches(pg.Name{Schema: f.Schema, Name: f.Name})
}

// Narrow takes out of some tables what stays behind.
func (f Filter) Narrow(ctx context.Context, source pg.Querier, tables []*SentTable) error {
	oids := make([]uint32, len(tables))
	for i, table := range tables {
		oids[i] = table.OID
	}
	narrowings, err := f.Resolve(ctx, source, oids)
	for _, table := range tables {
		table.narrow(narrowings[table.OID])
	}
	return err
}

// narrow leaves the rows of a published table to its publication, whose condition follows a renamed column.
func (t *SentTable) narrow(by Narrowing) *SentTable {
	t.Narrowing, t.Sent = by, slices.DeleteFunc(t.Sent, by.Withholds)
	if !t.Published {
		t.RowFilter = by.Condition
	}
	return t
}

// Narrowed describes all the selected tables, those under whose names nothing is streamed too.
func (i *Inventory) Narrowed() []*SentTable {
	tables := slices.Clone(i.Tables)
	for _, table := range slices.Concat(i.Unlogged, i.Partitioned) {
		tables = append(tables, Stored(table).narrow(i.Narrowings[table.OID]))
	}
	return tables
}
