package apply

import (
	"context"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
)

// writeOrdered writes changes one statement each, in source order.
func (w *writer) writeOrdered(ctx context.Context, changes []change.Change) error {
	return w.aroundTruncates(ctx, changes, func(rows []change.Change) error { return w.queueChanges(ctx, rows) })
}

// aroundTruncates performs the truncates, and hands each run of row changes between them to write.
// Truncates in a row go together, since tables linked by foreign keys can only be truncated so.
func (w *writer) aroundTruncates(ctx context.Context, changes []change.Change, write func([]change.Change) error) (err error) {
	for run := range runs(changes, func(c change.Change) bool { return c.Op == change.Truncate }) {
		if run[0].Op == change.Truncate {
			err = w.truncate(ctx, run)
		} else {
			err = write(run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) truncate(ctx context.Context, truncates []change.Change) error {
	if err := w.flush(); err != nil {
		return err
	}
	tables := make([]*catalog.Table, len(truncates))
	for i, c := range truncates {
		tables[i] = w.plans[c.Relation].table
	}
	return reject(&truncates[0], rowcopy.Empty(ctx, w.conn, tables))
}

func (w *writer) queueChanges(ctx context.Context, changes []change.Change) error {
	for i := range changes {
		if err := w.queueChange(ctx, &changes[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) queueChange(ctx context.Context, c *change.Change) error {
	expect := expectation{rows: 1, change: c}
	if c.Op == change.Insert {
		// A replica trigger may turn a row away on purpose.
		expect.rows = anyRows
	}
	w.before, w.after = c.Identity().Values(w.before), c.New.Values(w.after)
	return w.queueRow(ctx, w.plans[c.Relation].variantFor(c), row{op: c.Op, before: w.before, after: w.after}, expect)
}

func (w *writer) queueRow(ctx context.Context, p *plan, r row, expect expectation) error {
	w.shape = p.shapeOf(w.shape[:0], r)
	s := p.statements[string(w.shape)]
	if s == nil {
		s = p.rowStatement(r)
		p.statements[string(w.shape)] = s
	}
	return w.queue(ctx, s.sql, w.arguments(p, s, r), nil, expect)
}

func (w *writer) arguments(p *plan, s *statement, r row) [][]byte {
	w.bound = w.bound[:0]
	for _, parameter := range s.parameters {
		values := r.after
		if parameter.before {
			values = r.before
		}
		w.bound = append(w.bound, p.text(parameter.column, values[parameter.column]))
	}
	return w.bound
}
