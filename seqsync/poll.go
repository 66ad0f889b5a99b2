package seqsync

import (
	"context"
	"slices"
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
)

const (
	pollInterval = 500 * time.Millisecond
	// restFactor keeps polling to a small share of the time, however many sequences there are.
	restFactor  = 50
	longestRest = 30 * time.Second
	// pollGroup bounds how long a batch waits for a poll.
	pollGroup = 250
)

// Poke asks for a full poll now.
func (s *Syncer) Poke() { s.poke.Wake() }

// Run gives each sequence its first sync, then polls them all until ctx ends.
func (s *Syncer) Run(ctx context.Context) error {
	waiter := s.observer.Waiter()
	defer waiter.Set("")
	var recorded pg.LSN
	for poked := false; ; {
		started := time.Now()
		blocked, err := s.poll(ctx, pass{exactly: everyOne, distrust: poked, durable: true})
		if err != nil {
			return err
		}
		rest := min(max(pollInterval, restFactor*time.Since(started)), longestRest)
		if waiter.Set(blockage(blocked)); len(blocked) > 0 {
			rest = max(pollInterval, time.Since(started))
		} else if err := s.turn.Do(ctx, func() error { return s.recordPoll(ctx, &recorded) }); err != nil {
			return err
		}
		select {
		case <-s.poke:
			poked = true
		case <-time.After(rest):
			poked = false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// poll syncs every sequence, and lets a waiting batch go first after each small group.
func (s *Syncer) poll(ctx context.Context, how pass) (blocked []*sequence, err error) {
	for group := range slices.Chunk(s.all, pollGroup) {
		if err := s.turn.Do(ctx, func() error {
			more, err := s.syncInTurn(ctx, group, how)
			blocked = append(blocked, more...)
			return err
		}); err != nil {
			return nil, err
		}
	}
	return blocked, nil
}

// recordPoll stores the position as of which every sequence is exact, if it has moved.
func (s *Syncer) recordPoll(ctx context.Context, recorded *pg.LSN) error {
	position, err := pg.Flushed(ctx, s.source)
	for _, member := range s.all {
		position = min(position, member.exact)
	}
	if err != nil || position == *recorded {
		return err
	}
	*recorded = position
	return s.patiently(ctx, func() error { return s.store.Reports().SetSequences(ctx, s.target, position) })
}
