package apply

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// longestChain is how many versions of one row a target transaction may write. None of them can be pruned
// before it commits, and each write passes over all the earlier ones.
const longestChain = 200

// A commit costs more on a far target. So it may have one more version for each versionTime of its round trip, up to mostVersions.
const versionTime, mostVersions = 5 * time.Microsecond, 5000

// longChains is the error of a batch that is to be committed in parts. It holds the positions between them.
type longChains []pg.LSN

func (longChains) Error() string { return "a batch writes too many versions of one row" }

// requireShortChains is given changes that will each write a version.
func (w *writer) requireShortChains(ctx context.Context, changes []*change.Change) error {
	if !w.divisible || len(changes) <= longestChain {
		return nil
	}
	roundTrip, err := w.roundTrip(ctx)
	if err != nil {
		return err
	}
	var hash maphash.Hash
	cuts := cutChains(changes, min(longestChain+int(roundTrip/versionTime), mostVersions), func(c *change.Change) uint64 {
		hash.Reset()
		maphash.WriteComparable(&hash, c.Relation.OID)
		// Without a key, the search for any row passes over the versions of all.
		if p := w.plans[c.Relation]; !p.wholeRow {
			w.before = c.Identity().Values(w.before)
			for _, column := range p.key {
				_, _ = hash.Write(w.before[column].Data)
			}
		}
		return hash.Sum64()
	})
	if len(cuts) == 0 {
		return nil
	}
	return cuts
}

// cutChains cuts after each transaction in which a chain reaches its limit, and never inside one.
func cutChains(changes []*change.Change, limit int, rowOf func(*change.Change) uint64) (cuts longChains) {
	versions, tooLong := map[uint64]int{}, false
	for i, c := range changes {
		if tooLong && c.Commit != changes[i-1].Commit {
			cuts, tooLong = append(cuts, c.Commit), false
			clear(versions)
		}
		if c.Op == change.Update || c.Op == change.Delete {
			row := rowOf(c)
			versions[row]++
			tooLong = tooLong || versions[row] >= limit
		}
	}
	return cuts
}

func pointersTo(changes []change.Change) []*change.Change {
	pointers := make([]*change.Change, len(changes))
	for i := range changes {
		pointers[i] = &changes[i]
	}
	return pointers
}
