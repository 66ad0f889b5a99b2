package follow

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
)

const (
	// restFactor keeps watching to a small share of the time, however large the catalog.
	restFactor   = 100
	usualRest    = time.Second
	longestRest  = 10 * time.Second
	shortestRest = 20 * time.Millisecond
)

// smallBacklog, in bytes of WAL, is applied too soon to be worth making way for.
const smallBacklog = 1 << 20

// yieldToBacklog puts off the first look, which reads the whole catalog, while apply catches up after a restart.
// It waits no longer than between any two looks, and not at all for someone who asks.
func (f *Follower) yieldToBacklog(ctx context.Context) error {
	flushed, err := pg.Flushed(ctx, f.source)
	if err != nil || flushed.BytesAfter(f.registry.Position()) < smallBacklog {
		return err
	}
	ticker := time.NewTicker(usualRest / 4)
	defer ticker.Stop()
	for started := time.Now(); f.registry.Streaming() && f.registry.Position() < flushed && time.Since(started) < longestRest; {
		select {
		case <-f.poke:
			return nil
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// watch looks at the source's schema from time to time, and when poked.
func (f *Follower) watch(ctx context.Context) error {
	if err := f.createLeftovers(ctx); err != nil {
		return err
	}
	waiter := f.Observer.Waiter()
	defer waiter.Set("")
	for retry := shortestRest; ; {
		started := time.Now()
		changed, err := f.check(ctx)
		if err != nil && !mayPass(err) {
			return err
		}
		took := time.Since(started)
		if err == nil && len(f.open) == 0 {
			waiter.Set("")
			retry = shortestRest
			err = await.Until(ctx, f.poke, f.idleRest(changed, took))
		} else {
			waiter.Set(whyWaiting(err, retry))
			retry = min(2*retry, usualRest)
			err = await.Until(ctx, f.poke, max(retry, min(took, usualRest)))
		}
		if err != nil {
			return err
		}
	}
}

func (f *Follower) idleRest(changed bool, took time.Duration) time.Duration {
	if changed {
		// Changes come in runs.
		return usualRest
	}
	return min(max(usualRest, restFactor*took), longestRest)
}

func whyWaiting(err error, waited time.Duration) string {
	if err == nil || waited <= pg.SourceLockTimeout {
		return ""
	}
	return "a change to the schema is held up: " + err.Error()
}

// check looks no closer than it must, and reports whether the source's schema had changed.
func (f *Follower) check(ctx context.Context) (changed bool, err error) {
	misfits := f.takeMisfits()
	if len(misfits)+len(f.open)+len(f.refused) == 0 && f.seen.fingerprint != "" {
		same, err := f.checkUnchanged(ctx)
		if same || err != nil {
			return false, err
		}
	}
	l, err := f.takeLook(ctx, misfits)
	if err != nil {
		return true, err
	}
	changed = l.version.fingerprint != f.seen.fingerprint
	// If the look does not finish, it may still have stored something, so the next check must not take the short way.
	f.seen.fingerprint = ""
	return changed, l.follow(ctx)
}

// checkUnchanged moves the followed position up to the present, if nothing has changed since the last look.
func (f *Follower) checkUnchanged(ctx context.Context) (bool, error) {
	position, err := pg.Flushed(ctx, f.source)
	if err != nil {
		return false, err
	}
	snapshot, err := currentSnapshot(ctx, f.source)
	if err != nil {
		return false, err
	}
	if snapshot != f.seen.snapshot {
		now, err := readFingerprint(ctx, f.source, f.Definition.Publications)
		if err != nil || now.fingerprint != f.seen.fingerprint {
			return false, err
		}
		f.seen.snapshot = now.snapshot
	}
	if err := f.advanceView(position, position, nil); err != nil || position == f.reported.Schema {
		return true, err
	}
	f.reported.Schema = position
	return true, f.Store.Reports().SetSchemaLSN(ctx, f.target, position)
}

func currentSnapshot(ctx context.Context, source *pgx.Conn) (snapshot string, err error) {
	err = source.QueryRow(ctx, "SELECT pg_current_snapshot()::text").Scan(&snapshot)
	return snapshot, err
}

// advanceView tells the workers that all but some tables have been followed, as of a position and the last snapshot.
func (f *Follower) advanceView(followed, complete pg.LSN, waiting map[uint32]bool) error {
	var snapshot pg.Snapshot
	if err := snapshot.ScanText(pgtype.Text{String: f.seen.snapshot, Valid: true}); err != nil {
		return err
	}
	f.updateView(func(v *view) { v.followed, v.complete, v.snapshot, v.waiting = followed, complete, &snapshot, waiting })
	f.registry.Announce()
	return nil
}
