package seqsync

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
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
// to. A locked sequence that is tied only to other tables is left to the poll. For one whose new
// definition has yet to be followed it returns origin.ErrUnfollowed, since that takes the caller's turn.
func (s *Syncer) Cover(ctx context.Context, commit pg.LSN, tables []uint32) error {
	waiter := s.Observer.Waiter()
	defer waiter.Set("")
	for {
		var blocked []*sequence
		// One turn for all of them: taking turns with a poll would make the batch wait for the whole poll.
		err := s.inTurn(ctx, func(ctx context.Context) (err error) {
			blocked, err = s.gate(ctx, commit, tables)
			return err
		})
		if err != nil || len(blocked) == 0 {
			return err
		}
		if slices.ContainsFunc(blocked, func(member *sequence) bool { return member.unfollowed }) {
			return fmt.Errorf("%w: %s", origin.ErrUnfollowed, blockage(blocked))
		}
		waiter.Set(blockage(blocked))
		if err := await.Pause(ctx, retryPause); err != nil {
			return err
		}
	}
}

// gate syncs the sequences that the transaction may have drawn on, and returns the blocked ones that it must wait for.
func (s *Syncer) gate(ctx context.Context, commit pg.LSN, tables []uint32) ([]*sequence, error) {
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
		gated = slices.AppendSeq(slices.Clone(s.untied), maps.Values(tied))
	}
	var due []*sequence
	for _, member := range gated {
		if !member.skips(commit) && (member.blocked == "" || essential(member)) {
			due = append(due, member)
		}
	}
	blocked, err := s.syncInTurn(ctx, due, pass{exactly: func(uncalled []uint32) []uint32 {
		if len(uncalled) <= exactAll {
			return uncalled
		}
		return slices.DeleteFunc(uncalled, func(oid uint32) bool { return tied[oid] == nil })
	}})
	return slices.DeleteFunc(blocked, func(member *sequence) bool { return !essential(member) }), err
}
