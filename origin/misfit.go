package origin

import (
	"context"
	"errors"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// ErrUnfollowed means that the source's schema has changed in a way that the target has yet to follow.
// The work that met it is tried again.
var ErrUnfollowed = errors.New("a change to the source's schema has yet to be followed")

// Misfit is a worker's failure on one object, which a change to the source's schema may explain.
type Misfit struct {
	OID uint32
	// Commit is the transaction whose change failed, or zero if it was not a streamed change.
	Commit pg.LSN
	// Version is the registry's from before the work began.
	Version uint64
	Err     error
}

// Explainer returns an error that wraps ErrUnfollowed if the source's schema explains a misfit, and
// has that change followed. Otherwise it returns the misfit's own error. It never waits for the turn.
type Explainer func(context.Context, Misfit) error
