package origin

import (
	"context"
	"fmt"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Phase is how far a subscription as a whole has come.
type Phase string

// The phases, in order.
const (
	PhaseSetup     Phase = "setup"
	PhaseCopying   Phase = "copying"
	PhaseFinishing Phase = "finishing"
	PhaseStreaming Phase = "streaming"
	// PhaseCutOver is the end: the target has taken over.
	PhaseCutOver Phase = "cut_over"
)

// Event is something that happens to a subscription and may change its phase.
type Event string

// The events.
const (
	// StreamStarted stores the first position.
	StreamStarted Event = "the stream has started"
	// SyncBegan leaves some object not ready.
	SyncBegan Event = "a sync has begun"
	// TablesReady leaves only schema steps to run, and SchemaComplete nothing.
	TablesReady    Event = "every table is ready"
	SchemaComplete Event = "the schema is complete"
	TookOver       Event = "the target has taken over"
)

// After returns the phase that an event leads to. Every change of phase goes through it.
func (p Phase) After(event Event) (Phase, error) {
	replicating := p == PhaseCopying || p == PhaseFinishing || p == PhaseStreaming
	switch {
	case p == PhaseCutOver:
		return p, ErrCutOver
	case event == StreamStarted && p == PhaseSetup, event == SyncBegan && replicating:
		return PhaseCopying, nil
	case event == TablesReady && replicating:
		return PhaseFinishing, nil
	case event == SchemaComplete && replicating:
		return PhaseStreaming, nil
	case event == TookOver && p == PhaseStreaming:
		return PhaseCutOver, nil
	}
	return p, fmt.Errorf("in phase %s, it cannot be that %s", p, event)
}

// Transition stores the phase that an event leads to. db must be in a transaction.
func (s Store) Transition(ctx context.Context, db pg.Querier, event Event) error {
	var phase Phase
	if err := db.QueryRow(ctx, "SELECT phase FROM pgratchet.subscription WHERE name = $1 FOR UPDATE", s.Name).Scan(&phase); err != nil {
		return err
	}
	next, err := phase.After(event)
	if err != nil || next == phase {
		return err
	}
	_, err = db.Exec(ctx, "UPDATE pgratchet.subscription SET phase = $2 WHERE name = $1", s.Name, next)
	return err
}
