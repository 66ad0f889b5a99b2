package backlog

import (
	"errors"
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
)

const (
	// Chunks begin small, so that apply has work at once, and grow, since each reads some WAL again.
	firstSpan, growth, largestSpan = 8 << 20, 3, 512 << 20
	fewestChunks                   = 4
	// Decoding stops after the first record that ends at or past a bound. With the bound at the start
	// of a page, that record never starts past it too, so no transaction is in two chunks.
	smallestPage, largestPage = 1 << 10, 64 << 10
	// longestReread is the most WAL that a chunk may read from before the slot's position.
	// A long transaction makes that grow with every chunk.
	longestReread = 4 * largestSpan
	// sparedSlots are left free for everyone else.
	sparedSlots = 1

	// A chunk that waits this long to be read, and this many times its decoding, shows that the target is the limit.
	targetBoundWait, targetBoundRatio = 5 * time.Second, 4
	// A chunk may hold this many times its WAL, or this many bytes.
	largestExpansion, harmlessSize = 3, 64 << 20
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
	// Synchronous says that the source's commits may wait for our walsender.
	Synchronous bool
	// DropsIdleSlots says that the source gives up a slot that has no walsender for long.
	DropsIdleSlots bool
}

// end returns how far a chunk may reach. WAL that is flushed just to the end of a page may stop
// inside a record, for whose rest decoding would wait.
func (s survey) end() pg.LSN {
	if s.Flushed%smallestPage == 0 {
		return (s.Flushed - largestPage) / largestPage * largestPage
	}
	return s.Flushed
}

// ErrNoGain is wrapped when chunks could be had, and would not help.
var ErrNoGain = errors.New("a walsender keeps up")

// allows returns nil if a chunk may start at the position, with at least so many bytes of WAL after it.
func (s survey) allows(from pg.LSN, least int64) error {
	switch {
	case s.end().BytesAfter(from) < least:
		return ErrNoGain
	case s.Standby:
		return errors.New("the source is a standby")
	case s.AwaitsStandbys:
		return errors.New("the source has synchronized_standby_slots")
	case s.Synchronous:
		return errors.New("the source's synchronous_standby_names may count pgratchet")
	case s.DropsIdleSlots:
		return errors.New("the source has an idle_replication_slot_timeout")
	case s.Version%10000 < safeAdvance[s.Version/10000]:
		return errors.New("the source's minor version is from before May 2025")
	case s.FreeSlots <= sparedSlots:
		return errors.New("the source has too few free replication slots")
	case s.Confirmed.BytesAfter(s.Restart) > longestReread:
		return errors.New("a long transaction would be read again for every chunk")
	}
	return nil
}

var (
	errTargetBound = errors.New("the target is the limit")
	errExpanding   = errors.New("its values are much larger than their WAL, and would fill the source's temporary files")
)

// planner cuts the backlog into chunks.
type planner struct {
	least int64
	// next is where the next chunk starts, span about how long the last one was, and longest its bound.
	next          pg.LSN
	span, longest int64
	// goal is the end of a backlog that was worth starting on, and so is worth finishing.
	goal pg.LSN
	// stop is why there are to be no more chunks.
	stop error
}

// plan returns the next chunk's bounds. It holds the transactions whose commit records start between them.
func (p *planner) plan(now survey) (from, to pg.LSN, err error) {
	if p.stop != nil {
		return 0, 0, p.stop
	}
	// Each chunk reads again from restart_lsn, so a shorter remainder is left to a walsender.
	least := max(p.least, p.next.BytesAfter(now.Restart))
	if p.next < p.goal {
		least = 1
	}
	if err := now.allows(p.next, least); err != nil {
		return 0, 0, err
	}
	if p.next >= p.goal {
		// The target idles while a chunk is decoded unless another is being read, so a backlog is cut into several.
		p.goal, p.longest = now.end(), min(max(now.end().BytesAfter(p.next)/fewestChunks, firstSpan), largestSpan)
	}
	// Each chunk reads again from restart_lsn, so it spans at least that distance.
	p.span = min(max(growth*p.span, min(firstSpan, p.least), p.next.BytesAfter(now.Restart), largestPage), p.longest)
	from = p.next
	to = (from + pg.LSN(p.span)) / largestPage * largestPage
	// A short remainder goes into this chunk.
	if now.end().BytesAfter(to) < p.span/2 {
		to = now.end()
	}
	p.next = to
	return from, to, nil
}

// noteWait is told how long a chunk waited to be read. If they wait long, a walsender would keep up too.
func (p *planner) noteWait(waited, decoding time.Duration) {
	if waited > max(targetBoundWait, targetBoundRatio*decoding) {
		p.stop = errTargetBound
	}
}

// noteSize is told how many bytes a chunk held. Compressed values take far more there than in the WAL.
func (p *planner) noteSize(held, span int64) {
	if held > max(largestExpansion*span, harmlessSize) {
		p.stop = errExpanding
	}
}
