package seqsync

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// A read gives up quickly on a sequence under DDL, and goes on with the others.
const readSettings = "SET lock_timeout = '20ms'"

// Config is what a Syncer needs.
type Config struct {
	Source, Target *pg.Endpoint
	Store          origin.Store
	Registry       *origin.Registry
	Explain        origin.Explainer
	// Ready is told of each sequence whose first sync has been stored.
	Ready    func(origin.Object)
	Observer *telemetry.Observer
}

// Syncer syncs a subscription's sequences. What it has covered is forgotten with it, since
// after a reconnect the source may be another server.
type Syncer struct {
	Config
	// life is the context that Open was given.
	life context.Context
	poke await.Signal

	// The registry's sequence turn guards the connections, the members and each one's state.
	source, target *pgx.Conn
	members
}

// Open connects, for as long as ctx lasts. The caller must Close the syncer.
func Open(ctx context.Context, config Config) (*Syncer, error) {
	source, target, err := pg.ConnectBoth(ctx, config.Source.WithSetup(readSettings), config.Target.WithSetup(readSettings))
	if err != nil {
		return nil, err
	}
	return &Syncer{Config: config, life: ctx, poke: await.NewSignal(), source: source, target: target, members: members{byOID: map[uint32]*sequence{}}}, nil
}

// Close closes the connections.
func (s *Syncer) Close() {
	pg.Close(s.source)
	pg.Close(s.target)
}

// inTurn runs work with the members as the registry now has them. The connections are shared,
// so work's context is the syncer's own: a sync that is called off must not break them.
func (s *Syncer) inTurn(ctx context.Context, work func(context.Context) error) error {
	return s.Registry.SequenceTurn(ctx, func() error {
		if err := s.takeEdits(s.life); err != nil {
			return err
		}
		return work(s.life)
	})
}
