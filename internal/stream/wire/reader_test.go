package wire

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestReaderGivesUpOnlyWhileItWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, source := net.Pipe()
		reader, into := &Reader{Source: conn}, make([]byte, 1)
		reader.Watch(conn)
		time.Sleep(2 * deadAfter)
		require.Zero(t, reader.Silence())

		silence := make(chan time.Duration, 1)
		time.AfterFunc(deadAfter-time.Second, func() {
			silence <- reader.Silence()
			_, _ = source.Write([]byte{1})
		})
		_, err := reader.Read(into)
		require.NoError(t, err)
		require.Equal(t, deadAfter-time.Second, <-silence)

		started := time.Now()
		_, err = reader.Read(into)
		require.ErrorIs(t, err, errSilent)
		require.Equal(t, deadAfter, time.Since(started))
	})
}
