package follow

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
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

// Tampered is the error that someone has changed the publication, so that the stream may have a gap.
type Tampered string

func (t Tampered) Error() string { return string(t) }

// Open connects. The caller must Close the follower.
func Open(ctx context.Context, config Config) (_ *Follower, err error) {
	f := &Follower{Config: config, poke: await.NewSignal(), vacated: map[pg.Name]bool{}}
	if f.source, err = config.Source.Connect(ctx); err != nil {
		return nil, err
	}
	// On this path, types print on the target as they do on the source.
	if f.target, err = config.Target.WithSetup("SET search_path = pg_catalog").Connect(ctx); err != nil {
		pg.Close(f.source)
		return nil, err
	}
	return f, nil
}

// Close closes the connections.
func (f *Follower) Close() {
	pg.Close(f.source)
	pg.Close(f.target)
}

// work is the next thing to do about a survey.
type work struct {
	// do is nil if there is nothing that can be done now.
	do func(context.Context) error
	// restart says that the workers must not run across it.
	restart bool
	// asked is the SQL that the user must run, and waiting the tables whose changes cannot go on without it.
	asked   []string
	waiting map[uint32]bool
	// pauses says that some of it is about what is already replicated.
	pauses bool
}

// next goes through the passes in order, each of which relies on those before it having been done.
func (s *survey) next(ctx context.Context) (w work, err error) {
	if reason := s.tampering(); reason != "" {
		return w, Tampered(reason)
	}
	w.waiting = map[uint32]bool{}
	if s.offer(&w, s.followNames()); w.do != nil || w.pauses {
		for _, was := range s.stored {
			w.waiting[was.OID] = w.pauses
		}
		return w, nil
	}
	if s.offer(&w, s.followEnums()); w.do != nil {
		return w, nil
	}
	types, err := s.lackingTypes(ctx)
	if err != nil || len(types) > 0 {
		w.do, w.restart = func(ctx context.Context) error { return s.createTypes(ctx, types) }, true
		return w, err
	}
	if s.offer(&w, slices.Concat(s.followTables(), s.followSequences())); w.do != nil {
		return w, nil
	}
	if unseen := s.unseen(); len(unseen) > 0 {
		if wanted := s.lacking(unseen); !s.AlterTarget && len(wanted) > 0 {
			w.asked = append(w.asked, s.creationSQL(ctx, unseen, wanted)...)
		} else {
			w.do, w.restart = func(ctx context.Context) error { return s.adopt(ctx, unseen) }, true
			return w, nil
		}
	}
	if s.stepsOutdated && s.AlterTarget {
		w.do, w.restart = s.replan, true
		return w, nil
	}
	s.offer(&w, s.settle())
	return w, nil
}

// offer makes work of the actions that can be performed, and asks the user for the others.
func (s *survey) offer(w *work, actions []action) {
	var possible, blocked []action
	for _, a := range actions {
		if s.asksUser(a) {
			blocked, w.waiting[a.shape.OID], w.pauses = append(blocked, a), true, true
		} else {
			possible, w.restart = append(possible, a), w.restart || a.restart
		}
	}
	for _, st := range ordered(blocked) {
		if !st.optional {
			w.asked = append(w.asked, st.sql+";")
		}
	}
	if len(possible) == 0 {
		return
	}
	w.do = func(ctx context.Context) error {
		for _, a := range possible {
			if a.forget && a.shape.Kind == table && (!s.AlterTarget || s.present[a.shape.key()] != nil) {
				s.vacated[a.shape.Name] = true
			}
		}
		return s.perform(ctx, possible)
	}
}

func (s *survey) createTypes(ctx context.Context, types []schema.Address) error {
	steps, err := s.planCreation(ctx, types)
	if err != nil {
		return err
	}
	if err := pgx.BeginFunc(ctx, s.target, func(tx pgx.Tx) error { return s.create(ctx, tx, steps) }); err != nil {
		return err
	}
	if left, err := s.lackingTypes(ctx); err != nil || len(left) == 0 {
		return err
	}
	return &problem.Problem{Object: "the type of a new column", Cause: "could not be created on the target", Fix: "create it there, and run again"}
}

func (s *survey) creationSQL(ctx context.Context, unseen []*shape, wanted []schema.Address) []string {
	if s.askedFor.fingerprint == s.fingerprint {
		return s.askedFor.sql
	}
	steps, err := s.planCreation(ctx, wanted)
	var sql []string
	for _, step := range steps {
		if !step.Prerequisite {
			sql = append(sql, step.SQL)
		}
	}
	if err != nil {
		for _, is := range unseen {
			sql = append(sql, "-- create "+strings.ToLower(string(is.Kind))+" "+strings.ReplaceAll(is.Name.String(), "\n", " ")+" as it is on the source")
		}
	}
	s.askedFor.fingerprint, s.askedFor.sql = s.fingerprint, sql
	return sql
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

// report stores what status shows. Once nothing is outstanding, the schema counts as followed.
func (s *survey) report(ctx context.Context, w work) error {
	for _, refusal := range s.refused {
		if !slices.ContainsFunc(s.sub.Unreplicated, func(known *problem.Problem) bool { return *known == *refusal }) {
			s.Observer.Log.Warn(refusal.Object+" "+refusal.Cause, "fix", refusal.Fix)
		}
	}
	notes, asked := s.kept(), strings.Join(w.asked, "\n")
	for _, note := range notes {
		if !slices.Contains(s.sub.Kept, note) {
			s.Observer.Log.Warn(note)
		}
	}
	if asked != "" && asked != s.sub.NeededSQL {
		s.Observer.Log.Warn("the source's schema has changed; run this on the target, and replication goes on by itself:\n" + asked)
	}
	followed := s.at
	if !s.complete(w) {
		followed = s.sub.Schema
	} else if len(s.refused) == 0 {
		// A refusal can end with a GRANT, which no fingerprint shows.
		s.settled = s.fingerprint
	}
	return s.Store.SetSchemaReport(ctx, s.target, followed, s.refused, notes, asked)
}

func (s *survey) complete(w work) bool {
	return w.do == nil && len(w.asked) == 0 && !slices.ContainsFunc(s.stored.sorted(table), func(was *shape) bool { return was.unsettled() })
}
