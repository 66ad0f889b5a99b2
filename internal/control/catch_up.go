package control

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

const waitPoll = 50 * time.Millisecond

// CatchUp waits for all that is streamed, through any outage, and returns the state that it then found.
func CatchUp(ctx context.Context, l *Link) (state State, err error) {
	w := NewWaiter(l, waitPoll)
	for reached := false; ; {
		err := l.Connected(ctx, func(source, target *pgx.Conn) (err error) {
			reached = true
			if err := w.Wait(ctx, source, target); err != nil {
				return err
			}
			state = State{Sub: w.Sub, Running: true}
			state.Objects, err = l.Store.Objects().All(ctx, target)
			return err
		})
		switch {
		case err == nil:
			return state, nil
		case ctx.Err() != nil:
			return state, w.GaveUp(ctx)
		case !problem.Transient(err) || (!reached && errors.Is(err, pg.ErrUnreachable)):
			return state, err
		}
		w.Reason = err.Error()
		_ = await.Pause(ctx, 4*waitPoll)
	}
}
