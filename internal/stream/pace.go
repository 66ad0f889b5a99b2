package stream

import "time"

const (
	// sampleMessages is how many messages the pace is judged by.
	sampleMessages = 1000
	// largeMessage is the mean size from which the walsender's system call per message no longer limits it.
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

// sampled reports whether there are enough messages to judge by. A small backlog takes fewer, or it would be over first.
func (p *pace) sampled(backlog int64) bool {
	return p.messages >= min(sampleMessages, 1+backlog/largeMessage)
}

// heldBackByMessages reports whether chunks would help: the messages are small, and the reader seldom waits for apply.
func (p *pace) heldBackByMessages(now time.Time) bool {
	return p.bytes < largeMessage*p.messages && p.stalled <= now.Sub(p.since)/2
}
