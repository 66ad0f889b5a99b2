package apply

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// requirePartitions refuses a change from a partition whose rows no longer belong to its root.
func (w *writer) requirePartitions(changes []change.Change) error {
	for i := range changes {
		c := &changes[i]
		if c.Partition == 0 {
			continue
		}
		vanished, err := w.config.Schema.Vanished(c)
		if err != nil {
			return blame(c, err)
		}
		if vanished {
			return incomplete(c, errors.New("it came from a partition that has since left the table"))
		}
	}
	return nil
}

// completeInserts fills in the large values that an insert lacks when it began as an update,
// which happens when a row comes to match a row filter.
func (w *writer) completeInserts(ctx context.Context, changes []change.Change) error {
	for i := range changes {
		c := &changes[i]
		if c.Op != change.Insert || c.Whole {
			continue
		}
		w.after = c.New.Values(w.after)
		if !change.Incomplete(w.after) {
			continue
		}
		row, err := w.complete(ctx, c, c.New.Values(nil))
		if err != nil {
			return err
		}
		c.New = row
	}
	return nil
}

var errRowChanged = errors.New("it lacks a large value, and the source's row has changed since")

// complete reads the missing values from the source. It trusts only a row that still has
// every value that was sent; if it has changed in the missing ones, that change is yet to come.
func (w *writer) complete(ctx context.Context, c *change.Change, values []change.Value) (change.Tuple, error) {
	source, err := w.sourceConn(ctx)
	if err != nil {
		return nil, err
	}
	var rows [][][]byte
	table := w.plans[c.Relation].table
	err = table.Reading(ctx, source, func() (err error) {
		rows, err = readRow(ctx, source, c.Relation, values, cmp.Or(table.Pinning(), "true"))
		return err
	})
	switch {
	case problem.Transient(err) && !pg.Yielded(err) && problem.Code(err) != pgerrcode.QueryCanceled:
		return nil, err
	case err != nil:
		return nil, incomplete(c, fmt.Errorf("it lacks a large value, which cannot be read on the source: %w", err))
	case len(rows) != 1:
		return nil, incomplete(c, errRowChanged)
	}
	for i, data := range rows[0] {
		now := change.Value{Kind: change.Text, Data: data}
		if data == nil {
			now.Kind = change.Null
		}
		if values[i].Kind != change.Unchanged && (values[i].Kind != now.Kind || !bytes.Equal(values[i].Data, now.Data)) {
			return nil, incomplete(c, errRowChanged)
		}
		values[i] = now
	}
	return change.NewTuple(values), nil
}

// readRow returns up to two of the source's rows that have the key among the values.
func readRow(ctx context.Context, source *pgx.Conn, relation *change.Relation, values []change.Value, condition string) ([][][]byte, error) {
	var (
		terms     = []string{condition}
		arguments [][]byte
		types     []uint32
	)
	for i, column := range relation.Columns {
		if column.Key && values[i].Kind == change.Text {
			arguments, types = append(arguments, values[i].Data), append(types, column.TypeOID)
			terms = append(terms, fmt.Sprintf("%s = $%d", pg.Ident(column.Name), len(arguments)))
		}
	}
	selected := func(c change.Column) string {
		if c.Withheld {
			return "NULL"
		}
		return pg.Ident(c.Name)
	}
	sql := fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT 2", pg.List(relation.Columns, selected), relation.Name.Quoted(), strings.Join(terms, " AND "))
	result := source.PgConn().ExecParams(ctx, sql, arguments, types, nil, nil).Read()
	return result.Rows, result.Err
}
