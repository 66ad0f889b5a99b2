package seqsync

import (
	"context"
	"slices"
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	pollInterval = 500 * time.Millisecond
	// restFactor keeps polling to a small share of the time, however many sequences there are.
	restFactor  = 100
	longestRest = 30 * time.Second
	// pollGroup bounds how long a batch waits for a poll.
	pollGroup = 250
)

// Poke asks for a full poll now.
func (s *Syncer) Poke() { s.poke.Wake() }

// Run gives each sequence its first sync, and polls them all until ctx ends.
func (s *Syncer) Run(ctx context.Context) error {
	waiter := s.Observer.Waiter()
	defer waiter.Set("")
	var recorded pg.LSN
	for poked := false; ; {
		started := time.Now()
		blocked, err := s.poll(ctx, pass{exactly: everyOne, distrust: poked, durable: true})
		if err != nil {
			return err
		}
		waiter.Set(blockage(blocked))
		rest := min(max(pollInterval, restFactor*time.Since(started)), longestRest)
		if len(blocked) > 0 {
			rest = max(pollInterval, time.Since(started))
		} else if err := s.inTurn(ctx, func(ctx context.Context) error { return s.recordPoll(ctx, &recorded) }); err != nil {
			return err
		}
		if poked, err = s.rest(ctx, rest); err != nil {
			return err
		}
	}
}

// rest waits for the next poll. A sequence that is registered meanwhile gets its first sync at once.
func (s *Syncer) rest(ctx context.Context, duration time.Duration) (poked bool, err error) {
	over := time.After(duration)
	for {
		changed := s.Registry.Changed()
		var blocked []*sequence
		err := s.inTurn(ctx, func(ctx context.Context) (err error) {
			blocked, err = s.syncInTurn(ctx, s.takeFresh(), pass{exactly: everyOne, durable: true})
			return err
		})
		if err != nil || len(blocked) > 0 {
			return false, err
		}
		select {
		case <-changed:
		case <-s.poke:
			return true, nil
		case <-over:
			return false, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// poll syncs every sequence, and lets a waiting batch go first after each small group.
func (s *Syncer) poll(ctx context.Context, how pass) (blocked []*sequence, err error) {
	var all []*sequence
	err = s.inTurn(ctx, func(context.Context) error {
		all, s.fresh = s.all, nil
		return nil
	})
	if err != nil {
		return nil, err
	}
	for group := range slices.Chunk(all, pollGroup) {
		err := s.inTurn(ctx, func(ctx context.Context) error {
			more, err := s.syncInTurn(ctx, group, how)
			blocked = append(blocked, more...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return blocked, nil
}

// recordPoll stores the position as of which every sequence is exact, if it has moved.
func (s *Syncer) recordPoll(ctx context.Context, recorded *pg.LSN) error {
	position, err := pg.Flushed(ctx, s.source)
	for _, member := range s.all {
		// Whoever waits for the position also waits for every sequence to be ready.
		if member.State == origin.Ready {
			position = min(position, member.exact)
		}
	}
	if err != nil || position == *recorded {
		return err
	}
	*recorded = position
	return s.patiently(ctx, func() error { return s.Store.Reports().SetSequences(ctx, s.target, position) })
}
