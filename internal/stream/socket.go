package stream

import (
	"time"

	"github.com/pgratchet/pgratchet/internal/stream/wire"
)

const (
	socketBuffer = 256 << 10
	// The source sends one packet per message. Waking for each costs both ends more than the
	// message does, so after a small read in a burst the reader naps and lets them pile up.
	smallRead = 16 << 10
	burstNap  = time.Millisecond
	// burstReads reads in a row, each within burstGap of the last, make a burst.
	burstReads = 8
	burstGap   = 200 * time.Microsecond
)

// socket reads the replication connection in large pieces.
type socket struct {
	source wire.Reader
	buffer []byte
	unread []byte
	// quick counts consecutive reads that hardly had to wait.
	quick int
	// last is the size of the last read.
	last int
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
	if s.last < smallRead && s.quick >= burstReads {
		time.Sleep(burstNap)
	}
	start := time.Now()
	count, err := s.source.Read(s.buffer)
	s.quick++
	if time.Since(start) > burstGap {
		s.quick = 0
	}
	s.unread, s.last = s.buffer[:count], count
	if count > 0 {
		return nil
	}
	return err
}
