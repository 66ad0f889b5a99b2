package subscriber

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/origin"
)

// The stored words are converted without a look at them.
func TestPublicWordsAreTheStoredOnes(t *testing.T) {
	require.Equal(t,
		fmt.Sprintln(origin.PhaseSetup, origin.PhaseCopying, origin.PhaseFinishing, origin.PhaseStreaming, origin.PhaseCutOver),
		fmt.Sprintln(PhaseSetup, PhaseCopying, PhaseFinishing, PhaseStreaming, PhaseCutOver))
	require.Equal(t, fmt.Sprintln(origin.Healthy, origin.Lost, origin.Recovering), fmt.Sprintln(HealthHealthy, HealthLost, HealthRecovering))
	require.Equal(t, fmt.Sprintln(origin.Table, origin.Sequence), fmt.Sprintln(KindTable, KindSequence))
	require.Equal(t,
		fmt.Sprintln(origin.Registered, origin.Copying, origin.Indexing, origin.Replaying, origin.Ready),
		fmt.Sprintln(StateRegistered, StateCopying, StateIndexing, StateReplaying, StateReady))
}
