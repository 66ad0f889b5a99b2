package tablesync

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// patchKeys is how many keys are replaced at a time. Each time may scan the target's table,
// which has no index yet.
const patchKeys = 200_000

// errUnpatchable means that the changes since the last snapshot cannot be told apart by key.
var errUnpatchable = errors.New("the copied ranges cannot be patched")

// resume brings the ranges copied under an earlier snapshot up to this one, and returns them.
// It returns none if the table has to start afresh.
func (r *round) resume(ctx context.Context, j *job, source *pgx.Conn, target pgx.Tx, file sourceFile) ([]origin.Range, error) {
	if j.object.State != origin.Copying || j.object.Layout != file.layout || file.blocks == 0 || !j.Source.Everything {
		return nil, nil
	}
	copied, err := r.Store.Objects().CopiedRanges(ctx, target, j.object.OID)
	if err != nil || len(copied) == 0 {
		return nil, err
	}
	if err := r.Applier.AwaitPosition(ctx, r.point.LSN); err != nil {
		return nil, err
	}
	err = pgx.BeginFunc(ctx, target, func(savepoint pgx.Tx) error { return r.patch(ctx, j, source, savepoint, within(copied...)) })
	// A row patched early can collide, in a unique index, with one whose turn is still to come.
	if errors.Is(err, errUnpatchable) || problem.Code(err) == pgerrcode.UniqueViolation {
		j.unpatchable = true
		return nil, nil
	}
	return copied, err
}

func (r *round) patch(ctx context.Context, j *job, source *pgx.Conn, target pgx.Tx, copied string) error {
	var keys [][]string
	for page := (origin.SpoolPage{Full: true}); page.Full; {
		var err error
		if page, err = r.Store.Spool().Read(ctx, target, j.object.OID, page.Last); err != nil {
			return err
		}
		for _, c := range page.Changes {
			if !origin.Holds(r.point.LSN, c.Commit) {
				page.Full = false
				break
			}
			if !j.object.Skips(c.Commit, c.XID) {
				if keys, err = appendKeys(keys, c, j.Key); err != nil {
					return err
				}
			}
		}
		if len(keys) >= patchKeys || !page.Full {
			if err := j.Replace(ctx, source, target.Conn(), keys, copied); err != nil {
				return err
			}
			keys = keys[:0]
		}
	}
	return nil
}

// appendKeys appends the keys that a change's row had before and has after it.
func appendKeys(keys [][]string, c change.Change, columns []string) ([][]string, error) {
	if c.Op == change.Truncate || len(columns) == 0 {
		return nil, errUnpatchable
	}
	var key []string
	for _, tuple := range []change.Tuple{c.Old, c.New} {
		if tuple == nil {
			continue
		}
		values, earlier := tuple.Values(nil), key
		key = make([]string, len(columns))
		for i, name := range columns {
			place := slices.IndexFunc(c.Relation.Columns, func(column change.Column) bool { return column.Name == name && column.Key })
			switch {
			case place >= 0 && values[place].Kind == change.Text:
				key[i] = string(values[place].Data)
			case place >= 0 && values[place].Kind == change.Unchanged && earlier != nil:
				key[i] = earlier[i]
			default:
				return nil, errUnpatchable
			}
		}
		keys = append(keys, key)
	}
	return keys, nil
}
