package seqsync

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/catalog"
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
	Sequences      []origin.Object
	// Position returns where apply stands.
	Position func() pg.LSN
	// Ready is told of each sequence whose first sync has been stored.
	Ready    func(origin.Object)
	Observer *telemetry.Observer
}

// Syncer syncs a subscription's sequences. What it has covered is forgotten with it, since
// after a reconnect the source may be another server.
type Syncer struct {
	store    origin.Store
	position func() pg.LSN
	ready    func(origin.Object)
	observer *telemetry.Observer
	poke     await.Signal

	all     []*sequence
	untied  []*sequence
	byTable map[uint32][]*sequence

	// turn guards the connections and every sequence's state.
	turn           await.Lock
	source, target *pgx.Conn
}

// Open connects and reads the sequences' definitions. The caller must Close the syncer.
func Open(ctx context.Context, config Config) (_ *Syncer, err error) {
	s := &Syncer{
		store: config.Store, position: config.Position, ready: config.Ready, observer: config.Observer,
		poke: await.NewSignal(), turn: await.NewLock(), byTable: map[uint32][]*sequence{},
	}
	if s.source, s.target, err = pg.ConnectBoth(ctx, config.Source.WithSetup(readSettings), config.Target.WithSetup(readSettings)); err != nil {
		return nil, err
	}
	if err := s.load(ctx, config.Sequences); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close closes the connections.
func (s *Syncer) Close() {
	pg.Close(s.source)
	pg.Close(s.target)
}

func (s *Syncer) load(ctx context.Context, objects []origin.Object) error {
	if len(objects) == 0 {
		return nil
	}
	onSource, err := catalog.Sequences(ctx, s.source)
	if err != nil {
		return err
	}
	onTarget, err := catalog.Sequences(ctx, s.target)
	if err != nil {
		return err
	}
	sources := make(map[uint32]*catalog.Sequence, len(onSource))
	for _, definition := range onSource {
		sources[definition.OID] = definition
	}
	targets := catalog.SequencesByName(onTarget)
	for _, object := range objects {
		member := &sequence{Object: object, definition: targets[object.Name]}
		if member.definition == nil {
			return catalog.MissingSequence(object.Name)
		}
		if source := sources[object.OID]; source != nil {
			member.tables, member.cycles = source.Tables, source.Cycle
		}
		s.all = append(s.all, member)
		if len(member.tables) == 0 {
			s.untied = append(s.untied, member)
		}
		for _, table := range member.tables {
			s.byTable[table] = append(s.byTable[table], member)
		}
	}
	return nil
}
