package subscriber

import (
	"context"
	"errors"

	"github.com/pgratchet/pgratchet/apply"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/follow"
	"github.com/pgratchet/pgratchet/internal/stream"
	"github.com/pgratchet/pgratchet/origin"
	"github.com/pgratchet/pgratchet/seqsync"
)

func (s *session) openFollower(ctx context.Context) (*follow.Follower, error) {
	return follow.Open(ctx, follow.Config{
		Source: s.link.Source, Target: s.workers, Store: s.link.Store,
		AlterTarget: s.Schema == SchemaAuto, FollowDrops: s.OnDrop == DropFollow, PGBin: s.PGBin, Observer: s.link.Observer,
	})
}

// followSchema brings the target's schema up to date before the workers start.
func (s *session) followSchema(ctx context.Context) error {
	columns, changed, err := s.follower.Follow(ctx)
	if err != nil {
		return err
	}
	if s.columns = columns; changed {
		// The first snapshot is from before the change.
		s.replaceFirst(nil)
	}
	if err := s.link.Store.Objects().BeginResyncs(ctx, s.targetConn); err != nil {
		return err
	}
	return s.reload(ctx)
}

// rescue turns a failure that a change to the source's schema explains into a fresh start.
func (s *session) rescue(ctx context.Context, cause error) error {
	_, tampered := errors.AsType[follow.Tampered](cause)
	if ctx.Err() != nil || tampered || problem.Transient(cause) || errors.Is(cause, origin.ErrCutOver) || errors.Is(cause, stream.ErrPublicationGone) {
		return cause
	}
	// The workers' connections ended with them.
	follower, err := s.openFollower(ctx)
	if err != nil {
		return err
	}
	defer follower.Close()
	table, commit := apply.Blame(cause)
	switch rescued, err := follower.Rescue(ctx, follow.Failure{Err: cause, Table: table, Commit: commit}); {
	case err != nil:
		return err
	case rescued:
		return origin.ErrResync
	}
	return cause
}

// barrier has a marker in the stream bring the schema up to date, as well as the sequences.
type barrier struct {
	*seqsync.Syncer
	follower *follow.Follower
}

func (b barrier) Poke() {
	b.Syncer.Poke()
	b.follower.Poke()
}
