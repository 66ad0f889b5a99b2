package tablesync

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
	"github.com/pgratchet/pgratchet/origin"
)

// patchKeys is how many keys are replaced at a time. Each time may scan the target's table,
// which has no index yet.
const patchKeys = 200_000

// errUnpatchable means that the changes since the last snapshot cannot be told apart by key.
var errUnpatchable = errors.New("the copied ranges cannot be patched")

// resume brings the ranges copied under an earlier snapshot up to this one, and returns them.
// It returns none if the table has to start afresh.
func (r *round) resume(ctx context.Context, j *job, target pgx.Tx, stored rowcopy.Storage) ([]origin.Range, error) {
	if j.State != origin.Copying || j.Layout != stored.Layout || stored.Blocks == 0 || !j.Source.Everything {
		return nil, nil
	}
	copied, err := r.Store.Objects().CopiedRanges(ctx, target, j.OID)
	if err != nil || len(copied) == 0 {
		return nil, err
	}
	if err := r.Applier.AwaitPosition(ctx, r.point.LSN); err != nil {
		return nil, err
	}
	err = pgx.BeginFunc(ctx, target, func(savepoint pgx.Tx) error { return r.patch(ctx, j, savepoint, rowcopy.Within(copied...)) })
	// A row patched early can collide, in a unique index, with one whose turn is still to come.
	if errors.Is(err, errUnpatchable) || problem.Code(err) == pgerrcode.UniqueViolation {
		j.unpatchable = true
		return nil, nil
	}
	return copied, err
}

// patch replaces the rows that have changed between the table's last snapshot and this one.
func (r *round) patch(ctx context.Context, j *job, target pgx.Tx, copied string) error {
	var keys [][]string
	err := r.Store.Spool().Each(ctx, target.Conn(), j.OID, func(c change.Change) (more bool, err error) {
		if !origin.Holds(r.point.LSN, c.Commit) {
			return false, nil
		}
		if j.Skips(c.Commit, c.XID) {
			return true, nil
		}
		keys, err = appendKeys(keys, c, j.Key)
		if err != nil || len(keys) < patchKeys {
			return true, err
		}
		err = r.replace(ctx, j, target, keys, copied)
		keys = keys[:0]
		return true, err
	})
	if err != nil {
		return err
	}
	return r.replace(ctx, j, target, keys, copied)
}

func (r *round) replace(ctx context.Context, j *job, target pgx.Tx, keys [][]string, condition string) error {
	if len(keys) == 0 {
		return nil
	}
	if err := j.LockTarget(ctx, target.Conn()); err != nil {
		return err
	}
	_, err := r.reader.Read(ctx, j.Pair, func(ctx context.Context, source *pgx.Conn) error {
		return j.Replace(ctx, source, target.Conn(), keys, condition)
	})
	return err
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
