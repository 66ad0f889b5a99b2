package cutover

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/cargo"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/cutover/pgbouncer"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/origin"
)

// Options modify Run. They are those of subscriber.CutoverOptions, with the defaults filled in.
type Options struct {
	Timeout                                                     time.Duration
	MaxLag                                                      int64
	Fence, NoVerify, AllowDrift, Reverse, RecreateSlots, DryRun bool
	// Forbidden says that the caller's own settings rule a cutover out.
	Forbidden bool
	// Consoles are closed by Run and Abort.
	Consoles []*pgbouncer.Console
	// OnSwitch may be nil. It gets the source position that the target holds.
	OnSwitch func(context.Context, pg.LSN) error
}

// Report is what Run did, as subscriber.CutoverReport describes it.
type Report struct {
	Done, Reverse, SoftFence   bool
	Steps, Carried, LeftBehind []string
	Paused                     time.Duration
	Estimate                   Estimate
	LSN                        pg.LSN
	Slots                      []RecreatedSlot
}

// Verifier proves that the target is fit to take over.
type Verifier interface {
	// DescribeDrift and DescribeDifferences return "" if the schemas, or the rows and sequences, are equal.
	DescribeDrift(ctx context.Context, state control.State) (drift string, uncompared []string, err error)
	DescribeDifferences(ctx context.Context) (string, error)
	// RepairInsertsOnly and ReplaceInsertsOnly make the tables without a replica identity equal:
	// the first while the source is being written, the second once it is drained.
	RepairInsertsOnly(ctx context.Context, state control.State) error
	ReplaceInsertsOnly(ctx context.Context, objects []origin.Object, sub origin.Definition) error
	// DifferingAtRest compares tables of a source that is drained.
	DifferingAtRest(ctx context.Context, objects []origin.Object, sub origin.Definition) ([]string, error)
}

// switchover is one call of Run or Abort.
type switchover struct {
	*control.Link
	verifier               Verifier
	options                Options
	sourceConn, targetConn *pgx.Conn
	sub                    *origin.Subscription
	// progress is what is stored, or will be by the first step that has to be.
	progress *origin.Cutover
	report   Report

	// What the last survey found.
	objects   []origin.Object
	inventory *catalog.Inventory
	cargo     *cargo.Cargo
	views     materializedViews
	// fingerprints are the source's and the target's, and undrifted their values when no drift was found.
	fingerprints [2]dump.Fingerprint
	undrifted    [2]int64

	hold hold
}

// Run cuts over, or finishes a cutover that was killed.
func Run(ctx context.Context, l *control.Link, verifier Verifier, options Options) (Report, error) {
	s := &switchover{Link: l, verifier: verifier, options: options}
	err := s.locked(ctx, s.cutOver)
	return s.report, err
}

// Abort undoes a cutover that was killed: the source takes writes again, and streaming goes on.
// It reports whether there was one.
func Abort(ctx context.Context, l *control.Link, verifier Verifier, consoles []*pgbouncer.Console) (aborted bool, err error) {
	s := &switchover{Link: l, verifier: verifier, options: Options{Consoles: consoles}}
	err = s.locked(ctx, func(ctx context.Context) error {
		aborted = s.progress != nil
		return s.abort(ctx)
	})
	return aborted, err
}

// locked runs work as the one process that may cut the subscription over.
func (s *switchover) locked(ctx context.Context, work func(context.Context) error) error {
	defer func() {
		s.hold.close()
		for _, console := range s.options.Consoles {
			console.Close()
		}
	}()
	return s.Connected(ctx, func(source, target *pgx.Conn) error {
		taken := &problem.Problem{
			Object: "subscription " + s.Name, Cause: "is being cut over by another process",
			Fix: "let that one finish, or end it; one that froze while writers were held lets go after its --timeout",
		}
		if err := s.attach(ctx, source, target, taken); err != nil {
			return err
		}
		if err := s.RequireSameSource(ctx, source, s.sub); err != nil {
			return err
		}
		s.forgetGonePoolers(ctx)
		return work(ctx)
	})
}

// attach takes the cutover lock on new connections, or returns taken, and reads the subscription under it.
func (s *switchover) attach(ctx context.Context, source, target *pgx.Conn, taken error) error {
	s.sourceConn, s.targetConn = source, target
	if err := origin.AwaitLock(ctx, func() (bool, error) { return s.Store.Locks().TryCutover(ctx, target) }, taken); err != nil {
		return err
	}
	sub, err := s.Load(ctx, target)
	if err == nil {
		s.sub, s.progress = sub, sub.Cutover
	}
	return err
}

func (s *switchover) tookOver() bool { return s.sub.Phase == origin.PhaseCutOver }

// hasBegun reports whether a step, or a later one, is stored as begun.
func (s *switchover) hasBegun(of step) bool { return !begun(s.sub.Cutover).before(of) }

// store notes that a step has been begun. Steps that are done again do not take that back.
func (s *switchover) store(ctx context.Context, db pg.Querier, next step) error {
	if s.progress.Step == "" && s.sub.Cutover != nil {
		s.progress.Step = string(begun(s.sub.Cutover))
	}
	if step(s.progress.Step).before(next) {
		s.progress.Step = string(next)
	}
	s.sub.Cutover = s.progress
	return s.Store.SetCutover(ctx, db, s.progress)
}

func (s *switchover) warn(warning *problem.Problem) {
	s.Observer.Log.Warn(warning.Object+" "+warning.Cause, "fix", warning.Fix)
}
