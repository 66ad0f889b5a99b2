package subscriber

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/publication"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// stopGrace is how long a run that has just been stopped may take to let go of its lock.
const stopGrace = 3 * time.Second

// DropOptions modify Drop.
type DropOptions struct {
	// DryRun only reports.
	DryRun bool
	// TargetOnly leaves the source alone, for when it is gone.
	TargetOnly bool
}

// DropReport is what Drop removed, or would remove, and what it left.
type DropReport struct {
	Removed []string `json:"removed"`
	Kept    []string `json:"kept"`
}

// Drop removes what pgratchet created for a subscription: its slot, its publications and its
// state. It never removes user data, or a slot or publication that it was handed.
// Dropping a subscription that does not exist removes nothing and is no error.
func Drop(ctx context.Context, config Config, options DropOptions) (*DropReport, error) {
	if options.TargetOnly {
		config.Source = ""
	}
	c, err := newClient(config, sourceNeed(!options.TargetOnly))
	if err != nil {
		return nil, err
	}
	report := &DropReport{Removed: []string{}, Kept: []string{}}
	return report, c.connected(ctx, func(source, target *pgx.Conn) error {
		if err := awaitLock(ctx, func() (bool, error) { return c.store.TryLock(ctx, target) },
			&Problem{Object: "subscription " + c.Name, Cause: "is running", Fix: "stop `pgratchet run` first"}); err != nil {
			return err
		}
		sub, err := c.loadIfAny(ctx, target)
		if err != nil {
			return err
		}
		if sub == nil {
			return c.reportStrays(ctx, source, target, report)
		}
		if sub.Cutover != nil && source != nil {
			return &Problem{Object: "subscription " + c.Name, Cause: "is half-way through a cutover", Fix: "finish it with `pgratchet cutover`, or undo it with `pgratchet cutover --abort`"}
		}
		if source != nil {
			if err := c.requireSameSource(ctx, source, sub); err != nil {
				return err
			}
		}
		if err := c.describeDrop(ctx, target, sub, options, report); err != nil || options.DryRun {
			return err
		}
		if err := c.store.EndWorkers(ctx, target); err != nil {
			return err
		}
		// The state goes last: until then, a second Drop knows what is left to do.
		if source != nil && sub.Phase != origin.PhaseCutOver {
			if err := dropFromSource(ctx, source, sub); err != nil {
				return err
			}
		}
		return c.store.Delete(ctx, target)
	})
}

// awaitLock gives a process that has just ended time to let go of a lock, and then returns taken.
func awaitLock(ctx context.Context, try func() (bool, error), taken error) error {
	deadline := time.Now().Add(stopGrace)
	return pg.Poll(ctx, 100*time.Millisecond, func() (bool, error) {
		locked, err := try()
		if err == nil && !locked && time.Now().After(deadline) {
			err = taken
		}
		return locked, err
	})
}

func (c *client) describeDrop(ctx context.Context, target *pgx.Conn, sub *origin.Subscription, options DropOptions, report *DropReport) error {
	note := func(owned bool, what string) {
		if owned && sub.Phase == origin.PhaseCutOver {
			return // The cutover has dropped it.
		}
		if owned && !options.TargetOnly {
			report.Removed = append(report.Removed, what+" on the source")
		} else {
			report.Kept = append(report.Kept, what+" on the source")
		}
	}
	note(sub.OwnsSlot, "slot "+sub.Slot)
	if sub.WindowSlot != "" {
		note(true, "slot "+sub.WindowSlot)
	}
	for _, name := range sub.Publications {
		note(sub.OwnsPublications, "publication "+pg.Display(name))
	}
	report.Removed = append(report.Removed, "the state of subscription "+c.Name+" on the target")
	pending, err := c.steps.Count(ctx, target)
	if pending > 0 {
		report.Kept = append(report.Kept, fmt.Sprintf("an unfinished schema on the target: %d indexes, constraints and the like were never created", pending))
	}
	return err
}

// reportStrays names what looks like this subscription's but, with no state, cannot be proved to be.
func (c *client) reportStrays(ctx context.Context, source, target *pgx.Conn, report *DropReport) error {
	if names, err := origin.Names(ctx, target); err != nil {
		return err
	} else if len(names) > 0 {
		report.Kept = append(report.Kept, "subscriptions of other names: "+pg.List(names, pg.Display))
	}
	if source == nil {
		return nil
	}
	stray, err := slot.Inspect(ctx, source, c.Name)
	if stray != nil {
		report.Kept = append(report.Kept, fmt.Sprintf("slot %s on the source, which this target does not know; if nothing else uses it, run there: "+
			"SELECT pg_drop_replication_slot(%s); %s;", c.Name, pg.Literal(c.Name), publication.DropSQL([]string{c.Name})))
	}
	return err
}

func dropFromSource(ctx context.Context, source *pgx.Conn, sub *origin.Subscription) error {
	err := slot.Drop(ctx, source, sub.WindowSlot)
	if sub.OwnsSlot && err == nil {
		err = slot.Drop(ctx, source, sub.Slot)
	}
	if sub.OwnsPublications && err == nil {
		err = pg.Script(ctx, source, publication.DropSQL(sub.Publications))
	}
	return err
}
