package origin

import (
	"cmp"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPhaseAfterEachEvent(t *testing.T) {
	const refused Phase = ""
	events := []Event{StreamStarted, SyncBegan, TablesReady, SchemaComplete, TookOver}
	for from, wanted := range map[Phase][]Phase{
		PhaseSetup:     {PhaseCopying, refused, refused, refused, refused},
		PhaseCopying:   {refused, PhaseCopying, PhaseFinishing, PhaseStreaming, refused},
		PhaseFinishing: {refused, PhaseCopying, PhaseFinishing, PhaseStreaming, refused},
		PhaseStreaming: {refused, PhaseCopying, PhaseFinishing, PhaseStreaming, PhaseCutOver},
		PhaseCutOver:   {refused, refused, refused, refused, refused},
	} {
		for i, event := range events {
			next, err := from.After(event)
			require.Equal(t, wanted[i] == refused, err != nil, "%s: %s", from, event)
			require.Equal(t, cmp.Or(wanted[i], from), next, "%s: %s", from, event)
			require.Equal(t, from == PhaseCutOver, errors.Is(err, ErrCutOver), "%s: %s", from, event)
		}
	}
}
