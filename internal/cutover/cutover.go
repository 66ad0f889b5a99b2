package cutover

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/origin"
)

// Options modify Run. They are those of subscriber.CutoverOptions, with the defaults filled in.
type Options struct {
	Timeout                                      time.Duration
	MaxLag                                       int64
	Fence, NoVerify, AllowDrift, Reverse, DryRun bool
}

// Report is what Run did, as subscriber.CutoverReport describes it.
type Report struct {
	Done          bool
	Steps         []string
	PausedSeconds float64
	LSN           pg.LSN
	Carried       []string
	Reverse       bool
}

// Verifier proves that the target is fit to take over.
type Verifier interface {
	// DescribeDrift and DescribeDifferences return "" if the schemas, or the rows and sequences, are equal.
	DescribeDrift(ctx context.Context, state control.State) (drift string, uncompared []string, err error)
	DescribeDifferences(ctx context.Context) (string, error)
	// RepairInsertsOnly and ReplaceInsertsOnly make the tables without a replica identity equal:
	// the first while the source is being written, the second once it is drained.
	RepairInsertsOnly(ctx context.Context, state control.State) error
	ReplaceInsertsOnly(ctx context.Context, objects []origin.Object, publications []string) error
}

// switchover is one call of Run or Abort.
type switchover struct {
	*control.Link
	verifier               Verifier
	options                Options
	sourceConn, targetConn *pgx.Conn
	sub                    *origin.Subscription
	objects                []origin.Object
	cargo                  cargo
	report                 Report
	// takeOver is the transaction on targetConn whose commit ends the cutover. It begins once the stream is drained.
	takeOver pgx.Tx
}

// Run cuts over, or finishes a cutover that was killed.
func Run(ctx context.Context, l *control.Link, verifier Verifier, options Options) (Report, error) {
	s := &switchover{Link: l, verifier: verifier, options: options}
	err := s.locked(ctx, s.cutOver)
	return s.report, err
}

// Abort undoes a cutover that was killed: the source takes writes again, and streaming goes on.
// It reports whether there was one.
func Abort(ctx context.Context, l *control.Link) (aborted bool, err error) {
	s := &switchover{Link: l}
	err = s.locked(ctx, func(ctx context.Context) error {
		if s.sub.Phase == origin.PhaseCutOver {
			return &problem.Problem{
				Object: "subscription " + s.Name, Cause: "has been cut over, and the target may have taken writes",
				Fix: "roll back with a cutover the other way, if this one was made with --reverse; to give those writes up instead, run on the source: " +
					"SET default_transaction_read_only = off; ALTER DATABASE ... RESET default_transaction_read_only;",
			}
		}
		aborted = s.sub.Cutover != nil
		if !aborted {
			return nil
		}
		return s.undo(ctx)
	})
	return aborted, err
}

// locked runs work as the one process that may cut the subscription over.
func (s *switchover) locked(ctx context.Context, work func(context.Context) error) error {
	return s.Connected(ctx, func(source, target *pgx.Conn) error {
		taken := &problem.Problem{Object: "subscription " + s.Name, Cause: "is being cut over by another process", Fix: "let that one finish"}
		if err := s.attach(ctx, source, target, taken); err != nil {
			return err
		}
		if err := s.RequireSameSource(ctx, source, s.sub); err != nil {
			return err
		}
		return work(ctx)
	})
}

// attach takes the cutover lock on new connections, or returns taken, and reads the subscription under it.
func (s *switchover) attach(ctx context.Context, source, target *pgx.Conn, taken error) (err error) {
	s.sourceConn, s.targetConn = source, target
	if err := origin.AwaitLock(ctx, func() (bool, error) { return s.Store.Locks().TryCutover(ctx, target) }, taken); err != nil {
		return err
	}
	s.sub, err = s.Load(ctx, target)
	return err
}

func (s *switchover) saveProgress(ctx context.Context, progress *origin.Cutover) error {
	s.sub.Cutover = progress
	return s.Store.SetCutover(ctx, s.targetConn, progress)
}
