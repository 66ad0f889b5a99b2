package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgratchet/pgratchet/apply/internal/transcode"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// planLifetime bounds how long an index or a trigger added on the target goes unnoticed.
const planLifetime = 10 * time.Second

// plan is how one streamed relation maps onto its target table. Columns go by their place in the relation.
type plan struct {
	relation *change.Relation
	table    *catalog.Table
	columns  []*catalog.Column
	// toBinary is nil for a column that is only ever sent as text.
	toBinary []transcode.Func
	// toText is nil for a column whose text is sent as it came.
	toText []transcode.Func
	// byRow says that no set can be written, since that would cast a value from text with a function of the user's.
	byRow bool
	// written are the columns that the target does not generate itself.
	written []int
	// key finds a row. With wholeRow it is every column, and rows may have duplicates.
	key      []int
	wholeRow bool
	// foldable says that the key is unique and indexed on the target.
	foldable bool
	// variants is set if the way to find a row depends on the change. In a variant, anyKey then replaces key.
	variants map[string]*plan
	anyKey   [][]int
	// statements are by shape: see shapeOf.
	statements map[string]*statement
	// restUntil is when to look again whether its pages are in the target's cache.
	restUntil time.Time
}

func newPlan(relation *change.Relation, table *catalog.Table, names []string) *plan {
	p := &plan{relation: relation, table: table, statements: map[string]*statement{}}
	var keyNames []string
	for i, streamed := range relation.Columns {
		column := table.Column(names[i])
		if column == nil {
			// It was dropped. Like a generated column, it is not written.
			column = &catalog.Column{Generated: true}
		}
		p.columns = append(p.columns, column)
		if !column.Generated {
			p.written = append(p.written, i)
		}
		p.toBinary = append(p.toBinary, transcode.For(column.BaseOID))
		if column.Enum {
			p.toBinary[i] = transcode.Verbatim
		}
		p.toText = append(p.toText, transcode.TextFor(column.BaseOID))
		p.byRow = p.byRow || column.CastFromText
		if streamed.Key && names[i] != "" {
			keyNames = append(keyNames, names[i])
		}
	}
	if relation.FullIdentity {
		if unique := table.KeyWithin(keyNames); unique != nil {
			keyNames = unique
		} else {
			p.wholeRow = true
		}
	}
	p.key = p.places(keyNames)
	index := table.IndexWithin(keyNames)
	p.foldable = !p.wholeRow && index != nil && index.Unique && !slices.ContainsFunc(p.key, func(i int) bool { return p.columns[i].Array })
	p.findByLeaves(keyNames)
	return p
}

// place returns where a column is in the relation, or -1.
func (p *plan) place(name string) int {
	return slices.IndexFunc(p.columns, func(c *catalog.Column) bool { return c.Name == name })
}

func (p *plan) places(names []string) (places []int) {
	for _, name := range names {
		places = append(places, p.place(name))
	}
	return places
}

func (p *plan) names(columns []int) string {
	return pg.List(columns, func(i int) string { return pg.Ident(p.columns[i].Name) })
}

// loadPlans makes sure that there is a current plan for each change.
func (w *writer) loadPlans(ctx context.Context, changes []change.Change) error {
	if err := w.noteVersion(ctx); err != nil {
		return err
	}
	if time.Since(w.planned) > planLifetime {
		w.forgetPlans()
	}
	var (
		missing []*change.Change
		names   []pg.Name
		noted   = map[*change.Relation]bool{}
	)
	for i := range changes {
		relation := changes[i].Relation
		if w.plans[relation] == nil && !noted[relation] {
			noted[relation] = true
			missing, names = append(missing, &changes[i]), append(names, w.targetName(relation.OID))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := w.flush(); err != nil {
		return err
	}
	tables, err := catalog.TablesNamed(ctx, w.conn, names)
	if err != nil {
		return err
	}
	byName := catalog.ByName(tables)
	for i, c := range missing {
		p, err := w.plan(ctx, c, byName[names[i]])
		if err != nil {
			return err
		}
		w.plans[c.Relation] = p
	}
	return nil
}

// noteVersion forgets what was worked out before the target's tables last changed. A prepared
// statement goes too, since its parameters would keep a type whose name another has taken.
func (w *writer) noteVersion(ctx context.Context) error {
	version := w.config.Registry.Version()
	if version == w.version {
		return nil
	}
	w.version = version
	w.forgetPlans()
	return w.deallocate(ctx)
}

func (w *writer) plan(ctx context.Context, c *change.Change, table *catalog.Table) (*plan, error) {
	names, err := w.config.Schema.Columns(c)
	switch {
	case err != nil:
		return nil, blame(c, err)
	case names == nil:
		return nil, incomplete(c, errors.New("its columns cannot be told apart"))
	case table == nil:
		return nil, blame(c, catalog.MissingTable(w.targetName(c.Relation.OID)))
	case table.HidesRows:
		return nil, blame(c, catalog.HiddenRows(table.Name))
	}
	for i, name := range names {
		if name != "" && table.Column(name) == nil {
			return nil, blame(c, catalog.MissingColumn(table.Name, name, w.sourceType(ctx, c.Relation.Columns[i])))
		}
	}
	return newPlan(c.Relation, table, names), nil
}

func (w *writer) forgetPlans() {
	w.plans, w.planned = map[*change.Relation]*plan{}, time.Now()
}

// sourceType names a column's type for a message, as well as it can.
func (w *writer) sourceType(ctx context.Context, column change.Column) string {
	name := fmt.Sprintf("<type %d of the source>", column.TypeOID)
	if source, err := w.sourceConn(ctx); err == nil {
		_ = source.QueryRow(ctx, "SELECT format_type($1, $2)", column.TypeOID, column.Modifier).Scan(&name)
	}
	return name
}
