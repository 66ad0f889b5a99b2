package follow

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// Config is what a Follower needs.
type Config struct {
	Source, Target *pg.Endpoint
	Store          origin.Store
	// Without AlterTarget the schema is the user's, who is told what to run.
	AlterTarget bool
	// FollowDrops drops on the target what the source has dropped.
	FollowDrops bool
	PGBin       string
	Observer    *telemetry.Observer
}

// Follower follows one subscription's schema. It serves one goroutine at a time.
type Follower struct {
	Config
	source, target *pgx.Conn
	poke           await.Signal
	// vacated holds the target tables whose rows are left to a new table of that name, or to one that is published again.
	vacated map[pg.Name]bool
	// stepsOutdated says that the target has changed under the steps that wait for a copy.
	stepsOutdated bool
	// settled is the source's fingerprint when nothing was last outstanding, or "".
	settled string
	// askedFor caches the SQL for new relations, which takes a pg_dump, by the source's fingerprint.
	askedFor struct {
		fingerprint string
		sql         []string
	}
}

// Open connects. The caller must Close the follower.
func Open(ctx context.Context, config Config) (_ *Follower, err error) {
	f := &Follower{Config: config, poke: await.NewSignal(), vacated: map[pg.Name]bool{}}
	// On this path, types print on the target as they do on the source.
	if f.source, f.target, err = pg.ConnectBoth(ctx, config.Source, config.Target.WithSetup("SET search_path = pg_catalog")); err != nil {
		return nil, err
	}
	return f, nil
}

// Close closes the connections.
func (f *Follower) Close() {
	pg.Close(f.source)
	pg.Close(f.target)
}

// Follow does all that can be done now. No worker may be running. It reports whether the
// tables to replicate, or their definitions, have changed.
func (f *Follower) Follow(ctx context.Context) (_ *Columns, changed bool, err error) {
	for {
		s, err := f.look(ctx)
		if err != nil {
			return nil, false, err
		}
		w, err := s.next(ctx)
		if err != nil {
			return nil, false, err
		}
		if w.do == nil {
			return &Columns{shapes: s.stored, followed: s.at, waiting: w.waiting}, changed, s.report(ctx, w)
		}
		if err := w.do(ctx); err != nil {
			return nil, false, s.unlessOvertaken(ctx, err)
		}
		changed = changed || w.restart
	}
}

// unlessOvertaken makes a failure worth another try if the source's schema has moved on since the survey.
func (s *survey) unlessOvertaken(ctx context.Context, cause error) error {
	if now, err := fingerprint(ctx, s.source); err != nil || now != s.fingerprint {
		return problem.Retry(cause)
	}
	return cause
}
