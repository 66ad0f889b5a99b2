package converge

import (
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	// Unasked, what has failed is tried again ever less often: an administrator may have granted a privilege, or a repair mended the rows.
	firstRetry, slowestRetry = 5 * time.Second, 10 * time.Minute
	// mostSuccesses ends the work on a difference that its statements do not close.
	mostSuccesses = 3
)

// attemptID tells one state of a difference from another.
type attemptID struct {
	key            schema.Key
	sourceOID      uint32
	source, target string
}

func idOf(d *diff.Difference) attemptID {
	id := attemptID{key: d.Key}
	if d.Source != nil {
		id.sourceOID, id.source = d.Source.Address.OID, d.Source.SQL
	}
	if d.Target != nil {
		id.target = d.Target.SQL
	}
	return id
}

// attempt is what is known of one difference, for as long as every round finds it.
type attempt struct {
	// from and past are source positions before and after the dump that first showed it. past is zero until a marker is needed.
	from, past pg.LSN
	// slow says that it does not fit between two batches.
	slow      bool
	successes int

	failure error
	// progress is the count of all successes when it failed. Another's success may have been what it lacked.
	progress int
	// fair says that the follower had caught up when it failed, and final that it has been given up until retryAt.
	fair, final bool
	retryAt     time.Time
	pause       time.Duration
	// refusal is why it was last given up as drift. It outlasts the start of another try.
	refusal *origin.Refusal
}

type attempts struct {
	byID      map[attemptID]*attempt
	successes int
}

// keep forgets all but some differences.
func (all *attempts) keep(differences []*diff.Difference, from pg.LSN) {
	kept := make(map[attemptID]*attempt, len(differences))
	for _, d := range differences {
		id := idOf(d)
		if kept[id] = all.byID[id]; kept[id] == nil {
			kept[id] = &attempt{from: from}
		}
	}
	all.byID = kept
}

func (all *attempts) retryDue() bool {
	for _, a := range all.byID {
		if a.final && time.Now().After(a.retryAt) {
			return true
		}
	}
	return false
}

// retryNow makes all that was given up due, once apply has passed the present: rows may just have been mended.
// It returns what stands by itself and has such work.
func (all *attempts) retryNow() (tops []schema.Key) {
	for id, a := range all.byID {
		if a.pause != 0 {
			a.retryAt, a.past = time.Time{}, 0
			tops = append(tops, id.key.Top())
		}
	}
	return tops
}

// worthTrying holds unless it has failed, and nothing that could help has happened since.
func (all *attempts) worthTrying(a *attempt, followed pg.LSN) bool {
	if a.final && time.Now().After(a.retryAt) {
		a.final, a.failure, a.successes = false, nil, 0
	}
	// Finding the rows at fault again would take another scan.
	ofRows := pgerrcode.IsIntegrityConstraintViolation(problem.Code(a.failure))
	helped := a.progress != all.successes && !ofRows && a.successes < mostSuccesses
	return a.failure == nil || helped || (!a.fair && followed >= a.from)
}

func (all *attempts) succeeded(a *attempt) {
	all.successes++
	a.failure, a.final, a.refusal = nil, false, nil
	if a.successes++; a.successes >= mostSuccesses {
		a.failure, a.fair = errUnclosed, true
	}
}

func (all *attempts) failed(a *attempt, failure error, followed pg.LSN) {
	a.failure, a.progress, a.fair = failure, all.successes, followed >= a.from
}

func (a *attempt) giveUp() {
	a.pause = min(max(2*a.pause, firstRetry), slowestRetry)
	a.final, a.retryAt = true, time.Now().Add(a.pause)
}

// isUnaskedRetry holds for what was given up, and is tried again only because time has passed.
func (a *attempt) isUnaskedRetry() bool { return a.pause != 0 && !a.retryAt.IsZero() }
