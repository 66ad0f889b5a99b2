package apply

import (
	"context"
	"iter"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/change"
)

// setRows is the most rows in a statement, so that the target works on one while the next is encoded.
const setRows = 2048

// setBytes bounds what a statement's arguments add to the batch's memory.
const setBytes = 4 << 20

// inSets divides rows into sets of at most so many, each ending once it has setBytes.
func inSets(rows []netRow, most int) iter.Seq[[]netRow] {
	return func(yield func([]netRow) bool) {
		for len(rows) > 0 {
			count := 0
			for size := 0; count < min(len(rows), most) && size < setBytes; count++ {
				size += len(rows[count].before) + len(rows[count].after)
			}
			if !yield(rows[:count]) {
				return
			}
			rows = rows[count:]
		}
	}
}

// setWriter writes rows that are all inserts, all updates or all deletes.
type setWriter func(ctx context.Context, p *plan, rows []netRow) error

func (r netRow) op() change.Op {
	switch {
	case r.before == nil:
		return change.Insert
	case r.after == nil:
		return change.Delete
	}
	return change.Update
}

// split returns the row's values, which are valid until the next call.
func (w *writer) split(r netRow) row {
	w.before, w.after = r.before.Values(w.before), r.after.Values(w.after)
	return row{op: r.op(), before: w.before, after: w.after}
}

func (w *writer) shapeOf(p *plan, r netRow) string {
	w.shape = p.shapeOf(w.shape[:0], w.split(r))
	return string(w.shape)
}

// queueByPattern queues one statement for each pattern of unsent values.
func (w *writer) queueByPattern(ctx context.Context, p *plan, updates []netRow) error {
	var shapes []string
	groups := map[string][]netRow{}
	for _, update := range updates {
		shape := w.shapeOf(p, update)
		if groups[shape] == nil {
			shapes = append(shapes, shape)
		}
		groups[shape] = append(groups[shape], update)
	}
	for _, shape := range shapes {
		if err := w.queueAlike(ctx, p, groups[shape]); err != nil {
			return err
		}
	}
	return nil
}

// queueInOrder relies on a statement taking its rows in the order of its arrays. Were it not to, the target would refuse it.
func (w *writer) queueInOrder(ctx context.Context, p *plan, updates []netRow) error {
	for run := range runs(updates, func(r netRow) string { return w.shapeOf(p, r) }) {
		write := w.queueAlike
		if p.renumbersKey(w.split(run[0])) {
			write = w.queueEach
		}
		if err := write(ctx, p, run); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) queueEach(ctx context.Context, p *plan, rows []netRow) error {
	for _, r := range rows {
		if err := w.queueRow(ctx, p, w.split(r), expectation{rows: 1}); err != nil {
			return err
		}
	}
	return nil
}

// queueAlike queues rows that all have the same shape.
func (w *writer) queueAlike(ctx context.Context, p *plan, rows []netRow) error {
	if len(rows) == 1 {
		return w.queueEach(ctx, p, rows)
	}
	build := func(typed bool) *statement { return p.setStatement(w.split(rows[0]), typed) }
	for piece := range inSets(rows, setRows) {
		if err := w.queueSet(ctx, p, w.shapeOf(p, rows[0]), piece, build, nil); err != nil {
			return err
		}
	}
	return nil
}

var allBinary = []int16{pgx.BinaryFormatCode}

// queueSet queues one statement for all the rows. It is built once for each shape.
func (w *writer) queueSet(ctx context.Context, p *plan, shape string, rows []netRow, build func(typed bool) *statement, otherwise error) error {
	s, arrays := w.encoder.bind(p, rows, func(typed bool) *statement {
		name := strconv.FormatBool(typed) + shape
		if p.statements[name] == nil {
			p.statements[name] = build(typed)
		}
		return p.statements[name]
	})
	return w.queue(ctx, s.sql, arrays, allBinary, expectation{rows: int64(len(rows)), otherwise: otherwise})
}
