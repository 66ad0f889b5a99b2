package apply

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// lackingValues means that the stream lacks part of what happened to a table, so only a new copy can make it right.
type lackingValues struct{ oid uint32 }

func (*lackingValues) Error() string { return "a row lacks values that the source no longer has" }

// requirePartitions refuses a change from a partition whose rows no longer belong to its root.
func (w *writer) requirePartitions(changes []change.Change) error {
	for i := range changes {
		c := &changes[i]
		if c.Partition == 0 {
			continue
		}
		vanished, err := w.config.Vanished(c.Relation.OID, c.Partition, c.Commit)
		if vanished {
			err = &lackingValues{c.Relation.OID}
		}
		if err != nil {
			return misfit{err, c}
		}
	}
	return nil
}

// completeInserts fills in the large values that an insert lacks when it began as an update,
// which happens when a row comes to match a row filter.
func (w *writer) completeInserts(ctx context.Context, changes []change.Change) (err error) {
	for i := range changes {
		if c := &changes[i]; c.Op == change.Insert && !c.Whole {
			if w.after = c.New.Values(w.after); change.Incomplete(w.after) {
				if c.New, err = w.complete(ctx, c.Relation, c.New.Values(nil)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// complete reads the missing values from the source. It trusts only a row that still has
// every value that was sent; if it has changed in the missing ones, that change is yet to come.
func (w *writer) complete(ctx context.Context, relation *change.Relation, values []change.Value) (change.Tuple, error) {
	source, err := w.sourceConn(ctx)
	if err != nil {
		return nil, err
	}
	var (
		terms     = []string{"true"}
		arguments [][]byte
		types     []uint32
	)
	for i, column := range relation.Columns {
		if column.Key && values[i].Kind == change.Text {
			arguments, types = append(arguments, values[i].Data), append(types, column.TypeOID)
			terms = append(terms, fmt.Sprintf("%s = $%d", pg.Ident(column.Name), len(arguments)))
		}
	}
	sql := fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT 2",
		pg.List(relation.Columns, func(c change.Column) string { return pg.Ident(c.Name) }), relation.Name.Quoted(), strings.Join(terms, " AND "))
	result := source.PgConn().ExecParams(ctx, sql, arguments, types, nil, nil).Read()
	if problem.Transient(result.Err) {
		return nil, result.Err
	}
	if result.Err != nil || len(result.Rows) != 1 {
		return nil, &lackingValues{relation.OID}
	}
	for i, data := range result.Rows[0] {
		now := change.Value{Kind: change.Text, Data: data}
		if data == nil {
			now.Kind = change.Null
		}
		if values[i].Kind != change.Unchanged && (values[i].Kind != now.Kind || !bytes.Equal(values[i].Data, now.Data)) {
			return nil, &lackingValues{relation.OID}
		}
		values[i] = now
	}
	return change.NewTuple(values), nil
}
