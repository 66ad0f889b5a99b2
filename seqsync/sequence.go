package seqsync

import (
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// sequence is what the syncer knows of one sequence. The sequence turn guards all of it.
type sequence struct {
	origin.Object
	// tables are the source tables known to draw on it; none means that any might.
	tables []uint32
	cycles bool
	// definition is the target's, or nil until it has been read.
	definition *catalog.Sequence

	// covered is the source position of the last read that the target has been advanced to.
	// exact is the same, but only counts reads that saw the full state.
	covered, exact pg.LSN
	// followed is the source's state at that read.
	followed *value
	// onTarget is what the target was last seen to hold. It can only have moved forward since.
	onTarget *value
	// blocked says why it could not be covered, or is "". unfollowed says that a change to its definition is the reason.
	blocked    string
	unfollowed bool
}

// skips reports whether the sequence already reflects the transaction that commits at the position.
func (s *sequence) skips(commit pg.LSN) bool { return origin.Holds(s.covered, commit) }

// follows reports whether a target in the given state must be set to the source's.
// For a CYCLE sequence any new state is forward, since wrapping round is.
func (s *sequence) follows(target, source value) bool {
	if s.cycles {
		return target != source && (s.followed == nil || *s.followed != source)
	}
	return advances(target, source, s.definition.Increment)
}
