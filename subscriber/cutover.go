package subscriber

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/cutover"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// Defaults of CutoverOptions.
const (
	DefaultCutoverTimeout = 30 * time.Second
	DefaultMaxLag         = 64 << 20
)

// undoTimeout bounds lifting the fence, which goes on even when the caller has given up.
const undoTimeout = 30 * time.Second

// FenceMode says how writes to the source are stopped.
type FenceMode string

// The fence modes.
const (
	// FenceReadOnly makes the source database read-only by default, and ends its sessions.
	FenceReadOnly FenceMode = "read-only"
	// FenceNone leaves it to the user to have stopped the application.
	FenceNone FenceMode = "none"
)

// CutoverOptions modify Cutover.
type CutoverOptions struct {
	// Fence defaults to FenceReadOnly.
	Fence FenceMode
	// Timeout is how long writes may be paused before the cutover is undone.
	Timeout time.Duration
	// MaxLag is the lag, in bytes, above which the cutover is refused.
	MaxLag int64
	// NoVerify leaves out the comparison of rows. AllowDrift accepts differences in the schema.
	NoVerify, AllowDrift bool
	// Reverse prepares replication back to the old source: a Run with Source and Target
	// swapped starts it, and a Cutover with them swapped is the rollback.
	Reverse bool
	// DryRun makes the quick checks and lists the steps.
	DryRun bool
}

// CutoverReport is what Cutover did.
type CutoverReport struct {
	// Done is false after a dry run.
	Done  bool     `json:"done"`
	Steps []string `json:"steps"`
	// PausedSeconds is how long neither side took writes.
	PausedSeconds float64 `json:"paused_seconds"`
	// LSN is the source position that the target holds everything up to.
	LSN LSN `json:"lsn"`
	// Carried names what was copied inside the fence, since it is never streamed.
	Carried []string `json:"carried"`
	Reverse bool     `json:"reverse"`
}

// switchover is one call of Cutover or AbortCutover.
type switchover struct {
	*client
	options                CutoverOptions
	sourceConn, targetConn *pgx.Conn
	sub                    *origin.Subscription
	objects                []origin.Object
	cargo                  cutover.Cargo
	report                 CutoverReport
	// takeOver is the transaction on targetConn whose commit ends the cutover. It begins once the stream is drained.
	takeOver pgx.Tx
}

// Cutover makes the target the database to write to. It refuses, with ErrBlocked, unless all is
// ready; does the slow work while the source is still in use; then stops writes, lets the target
// catch up, and proves that nothing came after. On any failure the source takes writes again and
// streaming goes on. If it is killed, calling it again finishes it, and AbortCutover undoes it.
func Cutover(ctx context.Context, config Config, options CutoverOptions) (*CutoverReport, error) {
	options.Timeout, options.MaxLag = cmp.Or(options.Timeout, DefaultCutoverTimeout), cmp.Or(options.MaxLag, DefaultMaxLag)
	err := choose("--fence", &options.Fence, FenceReadOnly, FenceNone)
	if options.Timeout < 0 || options.MaxLag < 0 {
		err = errors.Join(err, errors.New("--timeout and --max-lag must not be negative"))
	}
	if err != nil {
		return nil, classify(err, ErrInvalidConfig)
	}
	s := &switchover{options: options, report: CutoverReport{Steps: []string{}, Carried: []string{}}}
	if err := s.open(ctx, config, s.cutOver); err != nil {
		return nil, err
	}
	return &s.report, nil
}

// AbortCutover undoes a cutover that was killed: the source takes writes again, and streaming goes on.
// It reports whether there was one.
func AbortCutover(ctx context.Context, config Config) (aborted bool, err error) {
	s := &switchover{}
	err = s.open(ctx, config, func(ctx context.Context) error {
		if s.sub.Phase == origin.PhaseCutOver {
			return &Problem{
				Object: "subscription " + s.Name, Cause: "has been cut over, and the target may have taken writes",
				Fix: "roll back with a cutover the other way, if this one was made with --reverse; to give those writes up instead, run on the source: " +
					"SET default_transaction_read_only = off; ALTER DATABASE ... RESET default_transaction_read_only;",
			}
		}
		if aborted = s.sub.Cutover != nil; !aborted {
			return nil
		}
		return s.undo(ctx)
	})
	return aborted, err
}

func (s *switchover) open(ctx context.Context, config Config, work func(context.Context) error) (err error) {
	if s.client, err = newClient(config, sourceRequired); err != nil {
		return err
	}
	defer s.logWaits()()
	return s.connected(ctx, func(source, target *pgx.Conn) error {
		s.sourceConn, s.targetConn = source, target
		if err := awaitLock(ctx, func() (bool, error) { return s.store.TryLockCutover(ctx, target) },
			&Problem{Object: "subscription " + s.Name, Cause: "is being cut over by another process", Fix: "let that one finish"}); err != nil {
			return err
		}
		if s.sub, err = s.load(ctx, target); err != nil {
			return err
		}
		if err := s.requireSameSource(ctx, source, s.sub); err != nil {
			return err
		}
		return work(ctx)
	})
}

// step is one part of a cutover.
type step struct {
	title string
	run   func(context.Context) error
}

func (s *switchover) cutOver(ctx context.Context) error {
	steps, err := s.plan(ctx)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if s.report.Steps = append(s.report.Steps, step.title); s.options.DryRun {
			continue
		}
		s.observer.Log.Info("cutover: " + step.title)
		if err := step.run(ctx); err != nil {
			return s.failed(ctx, err)
		}
	}
	s.report.Done, s.report.LSN = !s.options.DryRun, cmp.Or(s.report.LSN, s.sub.Position)
	return nil
}

// plan returns the steps that are left to do.
func (s *switchover) plan(ctx context.Context) (steps []step, err error) {
	finish := step{"release the source's slot and publication", s.finish}
	if s.sub.Cutover != nil {
		s.report.Reverse = s.sub.Cutover.Reverse
	}
	switch {
	case s.sub.Phase == origin.PhaseCutOver && s.sub.Cutover == nil:
		return nil, nil
	case s.sub.Phase == origin.PhaseCutOver:
		return []step{finish}, nil
	}
	if fenced, err := s.leftFenced(ctx); err != nil {
		return nil, err
	} else if fenced {
		// The target may have taken writes already, so comparing it again would prove nothing.
		return []step{{"finish the cutover that was interrupted", s.switchWrites}, finish}, s.requireResumable(ctx)
	}
	progress, err := s.requireReady(ctx)
	if err != nil {
		return nil, err
	}
	s.report.Reverse = progress.Reverse
	steps = append(steps, step{"let the target catch up, and look for changes to the schema", s.requireCaughtUp})
	if !s.options.NoVerify {
		steps = append(steps, step{"compare every row and sequence", s.requireEqual})
	}
	steps = append(steps, step{"refresh the target's materialized views and statistics", func(ctx context.Context) error {
		return cutover.Refresh(ctx, s.sourceConn, s.targetConn)
	}})
	if progress.Reverse {
		steps = append(steps, step{"prepare replication back to the source", func(ctx context.Context) error { return s.prepareReverse(ctx, progress) }})
	}
	title := "pause writes, drain the stream, make the source read-only, set the sequences, and check that nothing came after"
	if progress.Fence == nil {
		title = "drain the stream, set the sequences, and check that nothing came after"
	}
	return append(steps, step{title, func(ctx context.Context) error {
		if err := s.catchUpInTime(ctx); err != nil {
			return err
		}
		progress.Prepared = true
		if err := s.saveProgress(ctx, progress); err != nil {
			return err
		}
		return s.switchWrites(ctx)
	}}, finish), nil
}

// leftFenced reports whether a cutover was killed with its fence up. One that was killed
// earlier starts afresh, since the source has been in use and its checks are out of date.
func (s *switchover) leftFenced(ctx context.Context) (bool, error) {
	if progress := s.sub.Cutover; progress == nil || !progress.Prepared || progress.Fence == nil {
		return false, nil
	}
	return cutover.Fenced(ctx, s.sourceConn)
}

func (s *switchover) saveProgress(ctx context.Context, progress *origin.Cutover) error {
	s.sub.Cutover = progress
	return s.store.SetCutover(ctx, s.targetConn, progress)
}

// failed undoes what has been done, unless the target has taken over.
func (s *switchover) failed(ctx context.Context, cause error) error {
	if s.sub.Cutover == nil {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	// The old connections may be broken, or may still be committing.
	pg.Close(s.sourceConn)
	pg.Close(s.targetConn)
	err := s.connected(ctx, func(source, target *pgx.Conn) (err error) {
		s.sourceConn, s.targetConn = source, target
		if err := awaitLock(ctx, func() (bool, error) { return s.store.TryLockCutover(ctx, target) }, errors.New("the earlier connection lingers")); err != nil {
			return err
		}
		if s.sub, err = s.load(ctx, target); err != nil || s.sub.Phase == origin.PhaseCutOver || s.sub.Cutover == nil {
			return err
		}
		return s.undo(ctx)
	})
	switch {
	case err != nil:
		return fmt.Errorf("%w\nThe cutover could not be undone either, so the source may still be read-only: %w\n"+
			"  fix: run `pgratchet cutover --abort`, or `pgratchet cutover` to finish", cause, err)
	case s.sub.Phase == origin.PhaseCutOver:
		return fmt.Errorf("the target has taken over, but tidying up failed: %w\n  fix: run `pgratchet cutover` again", cause)
	}
	return fmt.Errorf("%w\nThe cutover was undone: the source takes writes, and streaming goes on", cause)
}

func (s *switchover) undo(ctx context.Context) error {
	if progress := s.sub.Cutover; progress.Fence != nil && progress.Prepared {
		if err := cutover.Lift(ctx, s.sourceConn, progress.Fence); err != nil {
			return err
		}
	}
	if s.sub.TargetFence != nil {
		if err := cutover.Restore(ctx, s.targetConn); err != nil {
			return err
		}
	}
	if s.sub.Cutover.Reverse {
		if err := s.dropReverse(ctx); err != nil {
			return err
		}
	}
	return s.saveProgress(ctx, nil)
}

// finish does what follows the target's taking over. Each part can be done again.
func (s *switchover) finish(ctx context.Context) error {
	if err := s.store.Nudge(ctx, s.targetConn); err != nil {
		return err
	}
	if progress := s.sub.Cutover; progress.Reverse {
		if err := s.store.Activate(ctx, s.sourceConn, progress.ReverseFrom, progress.Fence); err != nil {
			return err
		}
	}
	if err := dropFromSource(ctx, s.sourceConn, s.sub); err != nil {
		return err
	}
	return s.saveProgress(ctx, nil)
}
