package compare

import (
	"context"
	"errors"
)

// Databases compares the target with the source. An error means that it could not tell.
func Databases(_ context.Context, _, _ string, _ Options) (*Report, error) {
	return nil, errors.ErrUnsupported
}
