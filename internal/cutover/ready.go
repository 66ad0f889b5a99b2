package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/cargo"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/fence"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/follow"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/origin"
)

// oldTransaction is the age from which a transaction is not expected to end within a pause.
const oldTransaction = 5 * time.Second

// check finds blockers. An error means that it could not tell.
type check func(context.Context) ([]*problem.Problem, error)

func requireAll(ctx context.Context, checks ...check) error {
	var blockers []*problem.Problem
	for _, find := range checks {
		found, err := find(ctx)
		if err != nil {
			return err
		}
		blockers = append(blockers, found...)
	}
	return problem.Blocked(blockers...)
}

// requireReady makes the quick checks, and sets the progress to the cutover that they allow.
func (s *switchover) requireReady(ctx context.Context) error {
	if refusal := s.forbidden(); refusal != nil {
		return problem.Blocked(refusal)
	}
	s.progress = &origin.Cutover{Reverse: s.options.Reverse}
	blockers, err := s.checkRun(ctx)
	if err != nil {
		return err
	}
	checks := []check{s.planFence, s.checkPrepared, s.checkLongTransactions, s.findPools, s.findSlots}
	if len(blockers) == 0 {
		// What the target lacks may otherwise be on its way.
		checks = append(checks, s.checkCargoAsItWillBe)
	}
	if err := errors.Join(problem.Blocked(blockers...), requireAll(ctx, checks...)); err != nil {
		return err
	}
	if len(s.report.LeftBehind) > 0 && s.progress.Fence != nil {
		s.Observer.Log.Warn("not replicated, and fenced all the same: " + pg.Some(s.report.LeftBehind))
	}
	return nil
}

func (s *switchover) forbidden() *problem.Problem {
	switch {
	case s.sub.ForbidsCutover || s.options.Forbidden:
		return &problem.Problem{
			Object: "subscription " + s.Name, Cause: "keeps a copy, and forbids a cutover",
			Fix: "if the target is to take over after all, start the run again with --cutover allow",
		}
	case s.options.Reverse && !s.sub.Filter().Empty():
		return &problem.Problem{
			Object: "subscription " + s.Name, Cause: "leaves rows or columns behind, which a way back would overwrite or collide with",
			Fix: "cut over without --reverse, or first take the filter off with `pgratchet run --reselect`",
		}
	}
	return nil
}

// requireResumable makes the checks for finishing a cutover whose fence is up.
func (s *switchover) requireResumable(ctx context.Context) error {
	if err := requireAll(ctx, s.checkCargo, s.findPools, s.checkNothingAdded); err != nil || s.options.DryRun {
		return err
	}
	if s.progress.Hooked && s.options.OnSwitch == nil {
		s.warn(&problem.Problem{Object: "the interrupted cutover's switch", Cause: "may have been cut short, and is not run again", Fix: "see that every client is pointed at the target"})
	}
	return s.store(ctx, s.targetConn, stepFence)
}

func (s *switchover) checkNothingAdded(ctx context.Context) (blockers []*problem.Problem, err error) {
	refuse := func(flag string) {
		blockers = append(blockers, &problem.Problem{
			Object: "the interrupted cutover", Cause: "was begun without " + flag, Fix: "finish it without, or run `pgratchet cutover --abort` first",
		})
	}
	if s.options.Reverse && !s.progress.Reverse {
		refuse("--reverse")
	}
	consumers, err := s.consumers(ctx)
	if s.options.RecreateSlots && len(consumers) > 0 && len(s.progress.Slots) == 0 {
		refuse("--recreate-slots")
	}
	return blockers, err
}

func (s *switchover) checkRun(ctx context.Context) ([]*problem.Problem, error) {
	running, err := s.Store.Locks().Running(ctx, s.targetConn)
	if err != nil {
		return nil, err
	}
	unready, resyncs, err := s.Store.Objects().Outstanding(ctx, s.targetConn)
	if err != nil {
		return nil, err
	}
	flushed, err := pg.Flushed(ctx, s.sourceConn)
	if err != nil {
		return nil, err
	}
	blocker := &problem.Problem{Object: "subscription " + s.Name, Fix: "run `pgratchet wait` first"}
	switch lag := flushed.BytesAfter(s.sub.Position); {
	case !running:
		blocker.Cause, blocker.Fix = "is not running", "start `pgratchet run`"
	case s.sub.Health != origin.Healthy || s.sub.Phase != origin.PhaseStreaming || unready+resyncs > 0:
		blocker.Cause = "is not ready: " + control.Shortfall(s.sub, true, unready+resyncs, 0)
	case lag > s.options.MaxLag:
		blocker.Cause = fmt.Sprintf("lags by %d bytes, more than --max-lag", lag)
	default:
		return nil, nil
	}
	return []*problem.Problem{blocker}, nil
}

func (s *switchover) planFence(ctx context.Context) ([]*problem.Problem, error) {
	if !s.options.Fence {
		return nil, nil
	}
	plan, err := fence.NewPlan(ctx, s.sourceConn)
	if err != nil {
		return nil, err
	}
	s.progress.Fence = &plan.Fence
	if s.report.SoftFence = plan.Soft != nil; s.report.SoftFence {
		s.warn(plan.Soft)
	}
	return plan.Blockers, nil
}

// checkLongTransactions finds those that the fence could neither end nor bind, since their snapshots would not show it.
func (s *switchover) checkLongTransactions(ctx context.Context) ([]*problem.Problem, error) {
	if s.progress.Fence == nil {
		return nil, nil
	}
	pids, err := fence.Outlasting(ctx, s.sourceConn, oldTransaction)
	if len(pids) == 0 {
		return nil, err
	}
	return []*problem.Problem{{
		Object: fmt.Sprintf("the source's sessions %v", pids),
		Cause:  fmt.Sprintf("have had a transaction open for more than %s; the role may not end them, so clients would wait for them", oldTransaction),
		Fix:    "let them finish, as a backup will, or have an administrator end them with pg_terminate_backend",
	}}, err
}

// checkPrepared looks at the source's database, which the fence waits for, and at the target's whole server, which a new slot does.
func (s *switchover) checkPrepared(ctx context.Context) ([]*problem.Problem, error) {
	blockers, err := forgottenTransactions(ctx, s.sourceConn, pg.Source)
	if err != nil || (!s.options.Reverse && !s.options.RecreateSlots) {
		return blockers, err
	}
	more, err := forgottenTransactions(ctx, s.targetConn, pg.Target)
	return append(blockers, more...), err
}

func forgottenTransactions(ctx context.Context, db pg.Querier, side pg.Side) (blockers []*problem.Problem, err error) {
	names, err := pg.Collect(ctx, db, pgx.RowTo[string], `SELECT gid FROM pg_catalog.pg_prepared_xacts
		WHERE prepared < now() - $1::interval AND ($2 OR database = current_database())`, oldTransaction, side == pg.Target)
	for _, name := range names {
		old := slot.Blocker{GID: name}
		blockers = append(blockers, &problem.Problem{
			Object: old.String(), Cause: fmt.Sprintf("has been open on the %s for more than %s, and the cutover would wait for it", side, oldTransaction),
			Fix: "on the " + string(side) + ": " + old.Fix(),
		})
	}
	return blockers, err
}

// checkCargoAsItWillBe gives the run time to make a table that the source has only just been given.
func (s *switchover) checkCargoAsItWillBe(ctx context.Context) ([]*problem.Problem, error) {
	if blockers, err := s.checkCargo(ctx); len(blockers) == 0 {
		return nil, err
	}
	if _, err := s.catchUpInTime(ctx); err != nil {
		return nil, err
	}
	return s.checkCargo(ctx)
}

// checkCargo also reads what there is to cut over.
func (s *switchover) checkCargo(ctx context.Context) (_ []*problem.Problem, err error) {
	if s.objects, err = s.Store.Objects().All(ctx, s.targetConn); err != nil {
		return nil, err
	}
	if s.inventory, err = catalog.TakeInventory(ctx, s.sourceConn, s.targetConn, follow.InventoryRequest(s.sub.Definition)); err != nil {
		return nil, err
	}
	filter, err := follow.LoadFilter(ctx, s.targetConn, s.Store, s.sub.Choice)
	if err != nil {
		return nil, err
	}
	s.cargo, err = cargo.Survey(ctx, cargo.Config{Link: s.Link, SourceConn: s.sourceConn, TargetConn: s.targetConn, Sub: s.sub, Inventory: s.inventory, Filter: filter})
	if err != nil {
		return nil, err
	}
	s.report.LeftBehind = slices.Sorted(slices.Values(append(leftBehind(s.inventory), s.cargo.LeftOut()...)))
	blockers, err := s.cargo.Check(ctx)
	return append(blockers, s.cargo.CheckAdopted(origin.OIDs(s.objects))...), err
}

// leftBehind names the source's tables whose rows are neither streamed nor carried.
func leftBehind(inventory *catalog.Inventory) (names []string) {
	moved := catalog.ByOID(inventory.Unlogged)
	for _, table := range inventory.Tables {
		moved[table.OID] = table.Table
	}
	for oid, table := range inventory.SourceTables {
		if !table.Partitioned && !slices.ContainsFunc(append([]uint32{oid}, table.Ancestors...), func(oid uint32) bool { return moved[oid] != nil }) {
			names = append(names, table.Name.String())
		}
	}
	return names
}
