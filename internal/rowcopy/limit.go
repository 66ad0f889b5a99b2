package rowcopy

import (
	"context"
	"io"
	"slices"

	"golang.org/x/time/rate"
)

// NewLimit returns a limit on the bytes that copies send in a second, or nil for zero.
func NewLimit(bytesPerSecond int64) *rate.Limiter {
	if bytesPerSecond == 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(bytesPerSecond, pipeBuffer)))
}

type limitedWriter struct {
	ctx   context.Context // An io.Writer is passed none.
	to    io.Writer
	limit *rate.Limiter
}

func limited(ctx context.Context, to io.Writer, limit *rate.Limiter) io.Writer {
	if limit == nil {
		return to
	}
	return limitedWriter{ctx, to, limit}
}

func (w limitedWriter) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, w.limit.Burst()) {
		if err := w.limit.WaitN(w.ctx, len(piece)); err != nil {
			return written, err
		}
		count, err := w.to.Write(piece)
		if written += count; err != nil {
			return written, err
		}
	}
	return written, nil
}
