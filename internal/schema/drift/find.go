package drift

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/schema/dump"
)

// Values of [Drift.Difference].
const (
	Missing = "missing"
	Changed = "changed"
	Extra   = "extra"
)

// Drift is one difference. SQL is what to run on the target, or "" where that is not known.
type Drift struct {
	Kind       string `json:"kind"`
	Object     string `json:"object"`
	Difference string `json:"difference"`
	SQL        string `json:"sql,omitempty"`
}

// Options leave out owners and grants.
type Options struct{ NoOwner, NoACL bool }

// finder holds the state of one search.
type finder struct {
	Options
	source, target *database
	scope          *dump.Scope
	// twins pairs objects of the two sides, both ways.
	twins map[*object]*object
	// feasible says, for each source object visited, whether the target has all it stands on.
	feasible map[*object]bool
	// created holds the source objects that the SQL so far makes anew.
	created map[*object]bool
	found   []Drift
}

// Find lists the drift within scope, or in the whole database if that is nil, in an order in which
// the SQL can be run. Neither connection may be in a transaction. The source's should have a lock_timeout:
// an object that cannot be printed for a lock is tried again after the others.
func Find(ctx context.Context, source, target *pgx.Conn, scope *dump.Scope, options Options) (_ []Drift, err error) {
	f := &finder{Options: options, scope: scope, twins: map[*object]*object{}, feasible: map[*object]bool{}, created: map[*object]bool{}}
	if f.source, err = read(ctx, source); err != nil {
		return nil, fmt.Errorf("read the source's schema: %w", err)
	}
	if f.target, err = read(ctx, target); err != nil {
		return nil, fmt.Errorf("read the target's schema: %w", err)
	}
	if err := f.source.link(ctx, source); err != nil {
		return nil, fmt.Errorf("read the source's dependencies: %w", err)
	}
	if err := f.target.link(ctx, target); err != nil {
		return nil, fmt.Errorf("read the target's dependencies: %w", err)
	}
	f.pair()
	// Backwards, so that a foreign key goes before the key that it points at.
	for _, o := range slices.Backward(f.target.objects) {
		if f.extra(o) {
			f.report(o.Kind, o.Name, Extra, o.Drop)
		}
	}
	for _, o := range f.source.objects {
		f.visit(o)
	}
	f.compareAccess()
	return f.found, nil
}

func (f *finder) report(kind, name, difference string, statements ...string) {
	found := Drift{Kind: kind, Object: display(name), Difference: difference}
	if len(statements) > 0 && !slices.Contains(statements, "") {
		found.SQL = strings.Join(statements, "; ") + ";"
	}
	f.found = append(f.found, found)
}

func (f *finder) omitted(o *object) bool {
	return f.scope != nil && f.scope.Omitted[dump.Address{Class: o.Class, OID: o.OID}]
}

// pair matches objects by name, and then the remaining indexes and constraints by what they do.
func (f *finder) pair() {
	for _, o := range f.source.objects {
		if twin := f.target.byKey[o.key()]; twin != nil {
			f.twins[o], f.twins[twin] = twin, o
		}
	}
	for _, o := range f.source.objects {
		if f.twins[o] != nil || !o.anonymous() {
			continue
		}
		for _, twin := range f.target.parts[o.Relation] {
			if f.twins[twin] == nil && twin.Kind == o.Kind && f.same(o, twin) {
				f.twins[o], f.twins[twin] = twin, o
				break
			}
		}
	}
}

func (f *finder) same(o, twin *object) bool {
	return o.Relation == twin.Relation && o.Verbatim == twin.Verbatim &&
		alike(o.Definition, twin.Definition, f.source.major != f.target.major)
}

// extra reports whether the target's object could refuse or alter writes that the source accepts.
func (f *finder) extra(o *object) bool {
	if !o.Restricts || o.Inherited || f.twins[o] != nil {
		return false
	}
	if o.Column != "" && f.source.byKey[key{kindColumn, o.Relation + "." + o.Column}] == nil {
		return false
	}
	relation := f.source.relation(o)
	return relation != nil && !f.omitted(relation)
}

// visit reports on a source object, after everything that it needs, and says whether it is feasible.
func (f *finder) visit(o *object) bool {
	if feasible, visited := f.feasible[o]; visited {
		return feasible
	}
	twin := f.twins[o]
	if o.replicated() || o.prerequisite() {
		return twin != nil || o.prerequisite()
	}
	// A cycle of dependencies ends here.
	f.feasible[o] = true
	feasible := !f.omitted(o) || twin != nil
	for _, needed := range o.needs {
		feasible = feasible && f.visit(needed)
	}
	f.feasible[o] = feasible
	if !feasible || f.omitted(o) || o.Inherited {
		return feasible
	}
	switch {
	case twin == nil || f.created[f.source.relation(o)]:
		f.create(o, Missing)
	case !f.same(o, twin):
		f.change(o, twin)
	case o.State != "" && o.State != twin.State:
		f.report(o.Kind, o.Name, Changed, o.SetState)
	}
	return true
}

// create reports an object that is to be made anew, after the given statements.
func (f *finder) create(o *object, difference string, statements ...string) {
	f.provide(o)
	f.created[o] = true
	statements = append(statements, o.Create)
	if !f.NoOwner && o.Alter != "" {
		statements = append(statements, ownerSQL(o))
	}
	if !f.NoACL {
		for _, change := range f.grantChanges(o, newborn(o)) {
			statements = append(statements, change.statements...)
		}
	}
	f.report(o.Kind, o.Name, difference, statements...)
}

// provide reports the schemas and types that o needs and the target lacks.
func (f *finder) provide(o *object) {
	for _, needed := range o.needs {
		if needed.prerequisite() && f.twins[needed] == nil && !f.created[needed] {
			f.create(needed, Missing)
		}
	}
}

func (f *finder) change(o, twin *object) {
	switch {
	case o.Replace != "" && strings.HasPrefix(o.Shape, twin.Shape):
		f.provide(o)
		f.report(o.Kind, o.Name, Changed, o.Replace)
	case twin.inUse || twin.Drop == "" || o.Create == "" || (twin.Inherited && o.Kind != kindIndex):
		// CASCADE could take objects with it that nothing here would bring back.
		f.report(o.Kind, o.Name, Changed)
	default:
		f.create(o, Changed, twin.Drop)
	}
}
