package stream

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	socketBuffer = 256 << 10
	// The source sends one packet per message. Waking for each costs both ends more than the
	// message does, so the reader naps and lets them pile up: briefly after a small read in a
	// burst, and under a backlog for long enough that the source's kernel joins them too.
	smallRead  = 16 << 10
	burstNap   = time.Millisecond
	backlogNap = 40 * time.Millisecond
	// backlogAge is how long after its commit a transaction must be sent to count as backlog.
	backlogAge = 250 * time.Millisecond
	// burstReads reads in a row, each within burstGap of the last, make a burst.
	burstReads = 8
	burstGap   = 200 * time.Microsecond
	// Messages are only joined once the receive window is full, so that is kept small. A small
	// window would throttle a long link, so it is only done for a source that is near.
	nearWindow = 64 << 10
	nearDial   = time.Millisecond
)

// withNearWindow wraps a dialer so that it gives a near source's connection the small window.
func withNearWindow(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		started := time.Now()
		conn, err := dial(ctx, network, address)
		if tcp, ok := conn.(*net.TCPConn); ok && time.Since(started) < nearDial {
			_ = tcp.SetReadBuffer(nearWindow) // Without it the stream is only slower.
		}
		return conn, err
	}
}

// socket reads the replication connection in large pieces, and knows how long it has been waiting.
type socket struct {
	source io.Reader
	buffer []byte
	unread []byte
	// quick counts consecutive reads that hardly had to wait.
	quick int
	// last is the size of the last read.
	last int
	// backlog is set by the goroutine that reads.
	backlog bool
	// waitingSince is in Unix nanoseconds, or zero while not reading.
	waitingSince atomic.Int64
}

func (s *socket) Read(into []byte) (int, error) {
	if len(s.unread) == 0 {
		if err := s.fill(); err != nil {
			return 0, err
		}
	}
	count := copy(into, s.unread)
	s.unread = s.unread[count:]
	return count, nil
}

func (s *socket) fill() error {
	if s.buffer == nil {
		s.buffer = make([]byte, socketBuffer)
	}
	if s.last < smallRead && s.backlog {
		time.Sleep(backlogNap)
	} else if s.last < smallRead && s.quick >= burstReads {
		time.Sleep(burstNap)
	}
	start := time.Now()
	s.waitingSince.Store(start.UnixNano())
	count, err := s.source.Read(s.buffer)
	s.waitingSince.Store(0)
	if s.quick++; time.Since(start) > burstGap {
		s.quick = 0
	}
	s.unread, s.last = s.buffer[:count], count
	if count > 0 {
		return nil
	}
	return err
}

// silence returns how long the current read has been waiting.
func (s *socket) silence() time.Duration {
	if since := s.waitingSince.Load(); since != 0 {
		return time.Since(time.Unix(0, since))
	}
	return 0
}
