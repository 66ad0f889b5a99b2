package origin

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACopyHoldsOnlyCommitsThatStartBeforeIt(t *testing.T) {
	require.True(t, Holds(100, 99))
	require.False(t, Holds(100, 100))
	require.False(t, Holds(100, 101))
	require.True(t, (&Object{LSN1: 50, LSN2: 100, LSN3: 70}).Skips(99, 0))
	require.False(t, (&Object{LSN1: 50}).Skips(1, 0), "what has not been copied holds nothing")
}
