package cutover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/fence"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	// quietPeriod is how long a source without a fence is watched for a writer that was not stopped.
	quietPeriod      = 500 * time.Millisecond
	sequencesPerRead = 1000
	// gateLook is how often a drain that takes long looks whether the gate is what holds it up.
	gateLook = 200 * time.Millisecond
)

// isComplete reports whether the target has been completed, and so may have been written since.
func (s *switchover) isComplete() bool { return s.hasBegun(stepSwitch) }

// complete drains to a marker, carries the rest, and proves that nothing came after: no fence is complete.
func (s *switchover) complete(ctx context.Context) error {
	s.hold.begin()
	before, err := sequenceValues(ctx, s.sourceConn, origin.OIDs(origin.OfKind(s.objects, origin.Sequence)))
	if err != nil {
		return err
	}
	if s.hold.carrying == nil {
		w := control.NewWaiter(s.Link, drainPoll)
		if err := s.drainUntil(ctx, w, never); err != nil {
			return err
		}
		if err := s.openTarget(ctx, w); err != nil {
			return err
		}
	}
	if err := s.carry(ctx); err != nil {
		return err
	}
	if err := s.requireNothingAfter(ctx, before); err != nil {
		return err
	}
	if s.progress.Fence == nil {
		if err := s.noteBystanders(ctx); err != nil {
			return err
		}
	}
	s.progress.Hooked = s.progress.Hooked || s.options.OnSwitch != nil
	if err := s.store(ctx, s.hold.carrying, stepSwitch); err != nil {
		return err
	}
	return s.hold.carrying.Commit(ctx)
}

func (s *switchover) carry(ctx context.Context) error {
	if !s.isComplete() {
		changed, err := s.cargo.Carry(ctx, s.hold.carrying, s.hold.quiet)
		if err != nil {
			return err
		}
		if err := s.views.refreshReadersOf(ctx, s.hold.carrying, changed); err != nil {
			return err
		}
	}
	s.report.Carried = s.cargo.Carried()
	return nil
}

func late(cause string) error {
	return &problem.Problem{
		Object: "the source", Cause: cause,
		Fix: "stop that writer, which gets round the fence or, with --fence none, is still running; then cut over again",
	}
}

// requireNothingAfter looks for open writers before it drains again, so that one which commits in between is seen.
func (s *switchover) requireNothingAfter(ctx context.Context, before map[string]int64) error {
	if s.progress.Fence == nil {
		if err := await.Pause(ctx, quietPeriod); err != nil {
			return err
		}
	}
	if writers, err := fence.OpenWriters(ctx, s.sourceConn, s.pausedTables(), s.progress.Fence != nil && !s.report.SoftFence); err != nil {
		return err
	} else if len(writers) > 0 {
		return late("is still being written after the marker, by " + strings.Join(writers, ", "))
	}
	var beside errgroup.Group
	beside.Go(func() error { return s.requireSameSchema(ctx) })
	err := s.requireNoLaterRow(ctx)
	if err := cmp.Or(beside.Wait(), err); err != nil {
		return err
	}
	after, err := sequenceValues(ctx, s.sourceConn, origin.OIDs(origin.OfKind(s.objects, origin.Sequence)))
	if err != nil {
		return err
	}
	for name, value := range after {
		if earlier, called := before[name]; !called || earlier != value {
			return late("had its sequence " + name + " moved after the marker")
		}
	}
	return nil
}

func (s *switchover) requireNoLaterRow(ctx context.Context) error {
	w, looked, unblocked := control.NewWaiter(s.Link, drainPoll), time.Now(), time.Now()
	err := s.drainUntil(ctx, w, func() (bool, error) {
		if s.hold.gate == nil || time.Since(looked) < gateLook {
			return false, nil
		}
		looked = time.Now()
		knocking, err := s.hold.gate.knocking(ctx)
		switch {
		case knocking.apply:
			return true, late(fmt.Sprintf("was written after the marker at %s", s.report.LSN))
		case knocking.otherWork == "":
			unblocked = looked
		case looked.Sub(unblocked) > s.grace():
			return true, fmt.Errorf("the run still has work on the target's tables, so try again: %s", knocking.otherWork)
		}
		return false, err
	})
	if err != nil {
		return err
	}
	if !origin.Holds(s.report.LSN, w.Sub.LastChange) {
		return late(fmt.Sprintf("was written at %s, after the marker at %s", w.Sub.LastChange, s.report.LSN))
	}
	return problem.Blocked(w.Sub.Unreplicated...)
}

// sequenceValues returns the last value of each sequence that has handed any out, to tell whether one has moved.
func sequenceValues(ctx context.Context, source *pgx.Conn, oids []uint32) (map[string]int64, error) {
	locks, err := pg.ReadLockTable(ctx, source)
	if err != nil {
		return nil, err
	}
	values := map[string]int64{}
	// Each read holds a lock until its transaction ends, so none may wait for the next.
	for some := range slices.Chunk(oids, min(sequencesPerRead, locks.Share()/2)) {
		err := pg.RetryYielded(ctx, func() error {
			return pg.WithLockTimeout(ctx, source, pg.NoWait, func(tx pgx.Tx) error { return readLastValues(ctx, tx, some, values) })
		})
		if err != nil {
			return nil, fmt.Errorf("read the source's sequences: %w", err)
		}
	}
	return values, nil
}

func readLastValues(ctx context.Context, source pg.Querier, oids []uint32, values map[string]int64) error {
	var (
		name string
		last *int64
	)
	rows, _ := source.Query(ctx, "SELECT seqrelid::regclass::text, pg_sequence_last_value(seqrelid) FROM pg_sequence WHERE seqrelid = ANY ($1)", oids)
	_, err := pgx.ForEachRow(rows, []any{&name, &last}, func() error {
		if last != nil {
			values[name] = *last
		}
		return nil
	})
	return err
}
