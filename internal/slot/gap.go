package slot

import (
	"fmt"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Stored is what the target remembers of the source.
type Stored struct {
	Timeline int32
	Position pg.LSN
	// Furthest is the greatest of Position and every copy LSN.
	Furthest pg.LSN
}

// Gap is a stretch of the source's history that the stream cannot deliver, or that the target
// holds and the source no longer does.
type Gap struct {
	Reason   string
	From, To pg.LSN
	// Diverged says that it is the target that holds too much. No slot can cure that.
	Diverged bool
}

func (g *Gap) Error() string {
	return fmt.Sprintf("%s; changes from %s to %s are lost", g.Reason, g.From, g.To)
}

// Classify returns nil if the stream can go on from the stored position with nothing missed.
//
// Asked to start before a slot's confirmed position, the server silently starts there instead.
// So the answer is only final for a slot inspected after streaming has locked it.
func Classify(stored Stored, history History, slot *Slot) *Gap {
	shared := history.Flushed
	if history.Timeline != stored.Timeline {
		shared = history.Forks[stored.Timeline]
	}
	switch {
	case shared < stored.Furthest:
		return &Gap{"the source was restored or promoted to a point before what the target holds", shared, stored.Furthest, true}
	case slot == nil:
		return &Gap{"the slot was dropped, or did not survive a failover", stored.Position, history.Flushed, false}
	case slot.Plugin != Plugin || !slot.ThisDatabase:
		return &Gap{"the slot was dropped and created again for another use", stored.Position, history.Flushed, false}
	case slot.Invalidated != "":
		return &Gap{"the source invalidated the slot (" + slot.Invalidated + ")", stored.Position, history.Flushed, false}
	case slot.Confirmed > stored.Position:
		return &Gap{
			"the slot is past the target: another consumer advanced it, it was dropped and created again, or the target was restored",
			stored.Position, slot.Confirmed, false,
		}
	}
	return nil
}
