package await

import (
	"context"
	"io"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLockServesWaitersInOrderAndLetsThemGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := NewLock()
		var served []string
		queue := func(ctx context.Context, name string, want error) {
			go func() {
				assert.Equal(t, want, lock.Do(ctx, func() error { served = append(served, name); return nil }), name)
			}()
			synctest.Wait()
		}
		err := lock.Do(t.Context(), func() error {
			impatient, giveUp := context.WithCancel(t.Context())
			queue(t.Context(), "first", nil)
			queue(impatient, "impatient", context.Canceled)
			queue(t.Context(), "second", nil)
			giveUp()
			synctest.Wait()
			assert.Empty(t, served)
			return io.EOF
		})
		require.Equal(t, io.EOF, err)
		synctest.Wait()
		require.Equal(t, []string{"first", "second"}, served)
	})
}

func TestSignalKeepsOneWakeUp(t *testing.T) {
	signal := NewSignal()
	require.Empty(t, signal)
	signal.Wake()
	signal.Wake()
	require.Len(t, signal, 1)
}
