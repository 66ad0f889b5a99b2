package stream

import "time"

const (
	// sampleMessages are enough to judge by.
	sampleMessages = 1000
	// largeMessage is the mean size from which a system call for each hardly counts.
	largeMessage = 1 << 10
)

// pace is how a walsender has been doing since it was last judged.
type pace struct {
	since           time.Time
	messages, bytes int64
	// stalled is how long the reader waited for apply.
	stalled time.Duration
}

func (p *pace) note(message []byte) {
	if p.messages == 0 {
		p.since = time.Now()
	}
	p.messages++
	p.bytes += int64(len(message))
}

// sampled reports whether enough has been seen, which is never more than a small part of a backlog of that size.
func (p *pace) sampled(backlog int64) bool {
	return p.messages >= min(sampleMessages, 1+backlog/largeMessage)
}

// heldBackByMessages reports whether the walsender, and not apply, is the limit, and for a reason that chunks cure.
func (p *pace) heldBackByMessages(now time.Time) bool {
	return p.bytes < largeMessage*p.messages && p.stalled <= now.Sub(p.since)/2
}
