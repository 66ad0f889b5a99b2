package seqsync

import (
	"context"
	"slices"
	"time"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
)

const (
	// Up to gateAll sequences, a batch is gated on every one, since a trigger can draw on any.
	gateAll = 1000
	// Up to exactAll uncalled sequences, a gate reads the pending value of every one.
	exactAll   = 100
	retryPause = 50 * time.Millisecond
)

// Cover returns once the sequences reflect the transaction that commits at the position,
// so that its rows may be written. tables are the source tables written; nil means any.
//
// It waits as long as it takes for a locked sequence that those tables, or no table, are tied
// to. A locked sequence that is tied only to other tables is left to the poll.
func (s *Syncer) Cover(ctx context.Context, commit pg.LSN, tables []uint32) error {
	tied := map[uint32]*sequence{}
	for _, table := range tables {
		for _, member := range s.byTable[table] {
			tied[member.OID] = member
		}
	}
	essential := func(member *sequence) bool {
		return tables == nil || len(member.tables) == 0 || tied[member.OID] != nil
	}
	gated := s.all
	if len(gated) > gateAll && tables != nil {
		gated = slices.Clone(s.untied)
		for _, member := range tied {
			gated = append(gated, member)
		}
	}
	how := pass{exactly: func(uncalled []uint32) []uint32 {
		if len(uncalled) <= exactAll {
			return uncalled
		}
		return slices.DeleteFunc(uncalled, func(oid uint32) bool { return tied[oid] == nil })
	}}

	waiter := s.observer.Waiter()
	defer waiter.Set("")
	for {
		var due, blocked []*sequence
		// One turn for all of them: taking turns with a poll would make the batch wait for the whole poll.
		err := s.turn.Do(ctx, func() (err error) {
			for _, member := range gated {
				if !member.skips(commit) && (member.blocked == "" || essential(member)) {
					due = append(due, member)
				}
			}
			blocked, err = s.syncInTurn(ctx, due, how)
			return err
		})
		blocked = slices.DeleteFunc(blocked, func(member *sequence) bool { return !essential(member) })
		if err != nil || len(blocked) == 0 {
			return err
		}
		waiter.Set(blockage(blocked))
		if err := await.Pause(ctx, retryPause); err != nil {
			return err
		}
	}
}
