package wire

import (
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// deadAfter is how long one read may wait for the source.
const deadAfter = 2 * time.Minute

var errSilent = fmt.Errorf("the source has sent nothing for %s", deadAfter)

// Reader gives up on a source that stays silent. Time spent between reads, waiting for apply, does not count.
type Reader struct {
	Source io.Reader
	// giveUp runs during each read. It is nil until Watch.
	giveUp *time.Timer
	// waitingSince is in Unix nanoseconds, or zero while not reading.
	waitingSince atomic.Int64
}

// Watch bounds every later read of the connection that Source reads. Until then, the driver's context does.
func (r *Reader) Watch(conn net.Conn) {
	// Setting a deadline before each read would undo one that was set to interrupt the reader.
	r.giveUp = time.AfterFunc(deadAfter, func() { _ = conn.SetReadDeadline(time.Now()) })
	r.giveUp.Stop()
}

func (r *Reader) Read(into []byte) (int, error) {
	if r.giveUp == nil {
		return r.Source.Read(into)
	}
	r.waitingSince.Store(time.Now().UnixNano())
	r.giveUp.Reset(deadAfter)
	count, err := r.Source.Read(into)
	inTime := r.giveUp.Stop()
	r.waitingSince.Store(0)
	if !inTime {
		return count, errSilent
	}
	return count, err
}

// Silence returns how long the current read has been waiting. Any goroutine may call it.
func (r *Reader) Silence() time.Duration {
	since := r.waitingSince.Load()
	if since == 0 {
		return 0
	}
	return time.Since(time.Unix(0, since))
}
