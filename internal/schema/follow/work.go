package follow

import (
	"context"
	"slices"
)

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
