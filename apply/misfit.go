package apply

import (
	"context"
	"errors"
	"fmt"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// misfit is the error of a change that could not be written as it is.
type misfit struct {
	error
	table  uint32
	commit pg.LSN
}

func (m *misfit) Unwrap() error { return m.error }

func blame(c *change.Change, err error) error { return &misfit{err, c.Relation.OID, c.Commit} }

// errIncomplete means that the stream lacks part of what happened to a table, so only a repair can make it right.
var errIncomplete = errors.New("a change to it cannot be pieced together")

func incomplete(c *change.Change, cause error) error {
	return blame(c, fmt.Errorf("%w: %w", errIncomplete, cause))
}

func needsRepair(err error) bool { return errors.Is(err, errIncomplete) }

// explain has a misfit wrap origin.ErrUnfollowed if a change to the source's schema is its cause.
func (w *writer) explain(ctx context.Context, err error) error {
	blamed, ok := errors.AsType[*misfit](err)
	switch {
	case !ok || needsRepair(err):
		return err
	case errors.Is(err, origin.ErrUnfollowed):
		w.config.Schema.Poke()
		return err
	}
	explained := w.config.Schema.Explain(ctx, origin.Misfit{OID: blamed.table, Commit: blamed.commit, Version: w.version, Err: blamed.error})
	return &misfit{explained, blamed.table, blamed.commit}
}
