package subscriber

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/drift"
	"github.com/pgratchet/pgratchet/internal/supervise"
	"github.com/pgratchet/pgratchet/origin"
)

// driftTimeout keeps status quick when a lock or a vast schema makes the comparison slow.
const driftTimeout = 10 * time.Second

// Status reports on a subscription. It needs only the target; given the source too, it adds
// the present lag, the slot and the drift. A source that cannot be reached is only a warning.
func Status(ctx context.Context, config Config) (*StatusReport, error) {
	c, err := newClient(config, sourceOptional)
	if err != nil {
		return nil, err
	}
	var (
		report *StatusReport
		state  control.State
	)
	// First, since the source has a say in how names are read.
	unreached := c.link.Connected(ctx, func(_, _ *pgx.Conn) error { return nil })
	if err := c.link.OnTarget(ctx, func(target *pgx.Conn) error {
		return pgx.BeginTxFunc(ctx, target, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) (err error) {
			if state, err = c.link.ReadState(ctx, tx); err != nil {
				return err
			} else if state.Sub == nil {
				return c.link.NotFound(ctx, tx)
			}
			report = newStatusReport(c.Name, state)
			report.Conflicts, report.Skipped, err = c.link.Store.Conflicts().Count(ctx, tx)
			return err
		})
	}); err != nil {
		return nil, c.public(err)
	}
	if c.link.Source != nil && report.Phase != PhaseCutOver {
		// An outage of the source is just when status is wanted.
		if unreached != nil {
			report.Warnings = append(report.Warnings, unreached.Error())
		} else if err := c.addSlot(ctx, report, state.Sub); err != nil {
			report.Warnings = append(report.Warnings, err.Error())
		} else if err := c.addDrift(ctx, report, state); err != nil {
			return nil, c.public(err)
		}
	}
	report.addLag(state.Sub)
	report.CanCutOver = report.Running && !report.CutoverForbidden && report.Health == HealthHealthy && report.Phase == PhaseStreaming &&
		report.LagBytes <= DefaultMaxLag && len(report.Unreplicated)+len(report.Drift) == 0 && report.NeededSQL == "" &&
		(!state.Sub.Converges || len(drift.Gaps(report.Uncompared)) == 0) &&
		!slices.ContainsFunc(state.Objects, func(o origin.Object) bool { return o.State != origin.Ready || o.Resync })
	return shown(c, report), nil
}

func newStatusReport(name string, state control.State) *StatusReport {
	sub := state.Sub
	report := &StatusReport{
		Name: name, Phase: Phase(sub.Phase), Health: Health(sub.Health), CuttingOver: sub.Cutover != nil,
		Running: state.Running, HeartbeatAt: sub.HeartbeatAt,
		LastError: sub.LastError, LastErrorAt: sub.LastErrorAt, FailedLSN: reached(sub.FailedLSN),
		AppliedLSN: LSN(sub.Position), SourceLSN: LSN(max(sub.SourceLSN, sub.Position)), Objects: []ObjectStatus{}, Warnings: listed(sub.Kept),
		Unreplicated: publicProblems(sub.Unreplicated), NeededSQL: sub.NeededSQL,
		Where: listed(sub.Where), ExcludeColumns: listed(sub.ExcludeColumns), CutoverForbidden: sub.ForbidsCutover,
	}
	if state.Running && sub.TimeLeft != nil {
		report.SecondsLeft = new(sub.TimeLeft.Seconds())
	}
	if state.Running {
		report.Waiting = sub.Waiting
	}
	if slices.Contains(sub.SkipLSNs, sub.FailedLSN) {
		report.Warnings = append(report.Warnings, "the transaction at "+sub.FailedLSN.String()+" will be passed over by the next run")
	}
	for _, o := range state.Objects {
		report.Objects = append(report.Objects, objectStatus(o))
	}
	return report
}

func (r *StatusReport) addLag(sub *origin.Subscription) {
	if sub.Position == 0 || sub.Phase == origin.PhaseCutOver {
		return
	}
	r.LagBytes, r.LagSeconds = pg.LSN(r.SourceLSN).BytesAfter(sub.Position), sub.Lag.Seconds()
	if asked := r.Slot != nil; asked && r.LagBytes == 0 {
		r.LagSeconds = 0
	} else if asked && !r.Running {
		r.LagSeconds = sub.SinceCurrent.Seconds()
	}
}

func (c *client) addSlot(ctx context.Context, report *StatusReport, sub *origin.Subscription) error {
	source, err := c.link.Source.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(source)
	if err := c.link.RequireSameSource(ctx, source, sub); err != nil {
		return err
	}
	flushed, err := pg.Flushed(ctx, source)
	if err != nil {
		return err
	}
	usage, err := supervise.MeasureSlot(ctx, source, sub, flushed, sub.Position)
	report.SourceLSN, report.Slot = LSN(flushed), (*SlotStatus)(usage)
	return err
}

// addDrift fails only for a wrong option. Any other failure is a warning.
func (c *client) addDrift(ctx context.Context, report *StatusReport, state control.State) error {
	if report.Phase != PhaseStreaming {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, driftTimeout)
	defer cancel()
	switch found, err := c.verifier().Drift(ctx, state); {
	case errors.Is(err, problem.ErrInvalidConfig):
		return err
	case err != nil:
		report.Warnings = append(report.Warnings, "the schemas could not be compared: "+err.Error())
	default:
		report.Drift, report.Uncompared = found.Schema, found.Uncompared
	}
	return nil
}
