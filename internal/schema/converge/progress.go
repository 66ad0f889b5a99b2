package converge

import (
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// progress says as of which source position the schema has converged. While the source keeps
// changing, something may always be waiting, so each thing holds the position back only to where it began to.
type progress struct {
	// examined is the position as of which all that had to wait is in open.
	examined pg.LSN
	open     map[schema.Key]pg.LSN
	reported pg.LSN
	// dropped says that objects were taken down since, so that what waits now may be owed from before.
	dropped bool
	// disturbed says that the follower has had the turn, so that what the last round found may no longer hold.
	disturbed bool
}

// advance takes in a round that has examined a position and left some things waiting.
func (p *progress) advance(examined pg.LSN, waiting map[schema.Key]bool) (converged pg.LSN) {
	since := p.examined
	if p.dropped {
		since = min(since, p.reported)
	}
	converged = examined
	open := make(map[schema.Key]pg.LSN, len(waiting))
	for key := range waiting {
		earlier, wasOpen := p.open[key]
		if !wasOpen {
			earlier = since
		}
		open[key], converged = earlier, min(converged, earlier)
	}
	p.examined, p.open, p.dropped, p.disturbed = examined, open, false, false
	return converged
}
