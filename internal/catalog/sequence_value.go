package catalog

import (
	"context"
	"strconv"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// SequenceValue is a sequence's whole state.
type SequenceValue struct {
	Last int64
	// Called says that Last has been handed out; otherwise it is the next to be.
	Called bool
}

// SequenceValues reads those of the sequences whose names still exist, one lock at a time.
func SequenceValues(ctx context.Context, conn *pgx.Conn, sequences []*Sequence) (map[pg.Name]SequenceValue, error) {
	values, queries := make(map[pg.Name]SequenceValue, len(sequences)), make([]string, len(sequences))
	for i, sequence := range sequences {
		queries[i] = "SELECT last_value, is_called FROM " + sequence.Name.Quoted()
	}
	err := pg.ReadEach(ctx, conn, "", queries, func(index int, rows [][][]byte, err error) error {
		if problem.Code(err) == pgerrcode.UndefinedTable {
			return nil
		}
		if err != nil {
			return err
		}
		for _, row := range rows {
			last, err := strconv.ParseInt(string(row[0]), 10, 64)
			if err != nil {
				return err
			}
			values[sequences[index].Name] = SequenceValue{Last: last, Called: string(row[1]) == "t"}
		}
		return nil
	})
	return values, err
}
