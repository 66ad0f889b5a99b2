package backlog

import (
	"errors"
	"fmt"
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
)

const (
	// Chunks begin small, so that apply has work at once, and grow, since each reads some WAL again.
	firstSpan, growth, largestSpan = 8 << 20, 3, 512 << 20
	// Decoding stops after the first record that ends at or past a bound. With the bound at the start
	// of a page, that record never starts past it too, so no transaction is in two chunks.
	largestPage = 64 << 10
	// longestReread is the most WAL that a chunk may read before its start. A long transaction
	// makes that grow with every chunk, and this also bounds the chunk's temporary file.
	longestReread = 4 * largestSpan
	// sparedSlots are left free for everyone else.
	sparedSlots = 1

	targetBoundWait, targetBoundRatio = 5 * time.Second, 4
)

// safeAdvance holds the minor versions from which pg_replication_slot_advance keeps every
// catalog row that decoding still needs.
var safeAdvance = map[int]int{14: 18, 15: 13, 16: 9, 17: 5}

// survey is the source as it bears on the next chunk.
type survey struct {
	Flushed, Restart, Confirmed pg.LSN
	ActivePID                   uint32
	Version, FreeSlots          int
	Standby                     bool
	// AwaitsStandbys says that the slot must not pass its standbys, a rule that a copy escapes.
	AwaitsStandbys bool
	Started        time.Time
}

// ErrNoGain is wrapped when chunks could be had, and would not help.
var ErrNoGain = errors.New("a walsender keeps up")

// allows returns nil if a chunk may start at the position, with at least so many bytes of WAL after it.
func (s survey) allows(from pg.LSN, least int64) error {
	switch {
	case s.Flushed.BytesAfter(from) < least:
		return ErrNoGain
	case s.Standby:
		return errors.New("the source is a standby")
	case s.AwaitsStandbys:
		return errors.New("the source has synchronized_standby_slots")
	case s.Version%10000 < safeAdvance[s.Version/10000]:
		return errors.New("the source's minor version is from before May 2025")
	case s.FreeSlots <= sparedSlots:
		return errors.New("the source has too few free replication slots")
	case from.BytesAfter(s.Restart) > longestReread:
		return errors.New("a long transaction would be read again for every chunk")
	}
	return nil
}

var errTargetBound = fmt.Errorf("%w: the target is the limit", ErrNoGain)

// planner cuts the backlog into chunks.
type planner struct {
	least int64
	// next is where the next chunk starts, and span about how long the last one was.
	next pg.LSN
	span int64
	// goal is the end of a backlog that was worth starting on, and so is worth finishing.
	goal        pg.LSN
	targetBound bool
}

// plan returns the next chunk's bounds. It holds the transactions whose commit records start between them.
func (p *planner) plan(now survey) (from, to pg.LSN, err error) {
	if p.targetBound {
		return 0, 0, errTargetBound
	}
	least := p.least
	if p.next < p.goal {
		least = 1
	}
	if err := now.allows(p.next, least); err != nil {
		return 0, 0, err
	}
	if p.next >= p.goal {
		p.goal = now.Flushed
	}
	// A chunk must be worth the WAL that it reads again.
	p.span = min(max(growth*p.span, min(firstSpan, p.least), p.next.BytesAfter(now.Restart), largestPage), largestSpan)
	if from, p.next = p.next, (p.next+pg.LSN(p.span))/largestPage*largestPage; now.Flushed.BytesAfter(p.next) < p.span/2 {
		p.next = now.Flushed
	}
	return from, p.next, nil
}

// noteWait is told how long a chunk waited to be read. If they wait long, a walsender would keep up too.
func (p *planner) noteWait(waited, decoding time.Duration) {
	p.targetBound = p.targetBound || waited > max(targetBoundWait, targetBoundRatio*decoding)
}
