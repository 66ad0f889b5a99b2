package follow

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema/converge"
	"github.com/pgratchet/pgratchet/origin"
)

// clearWay takes down what is in the way of some actions. It stays down until done is called.
func (l *look) clearWay(ctx context.Context, actions []action) (done func(), err error) {
	f := l.follower
	altering := slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return len(a.statements)+len(a.obstacles) == 0 })
	if f.converger == nil || len(altering) == 0 {
		return func() {}, nil
	}
	var obstacles []converge.Obstacle
	for _, a := range altering {
		obstacles = append(obstacles, a.obstacles...)
	}
	f.setChanging(setOf(relationsOf(altering)))
	f.converger.GiveWay(relationsOf(altering))
	return func() { f.setChanging(nil) }, l.takeDown(ctx, obstacles)
}

func (f *Follower) setChanging(relations map[uint32]bool) {
	f.updateView(func(v *view) { v.changing, v.generation = relations, v.generation+1 })
}

// takeDown is an edit of its own, so that a slow change does not keep locked the tables that it touches.
func (l *look) takeDown(ctx context.Context, obstacles []converge.Obstacle) error {
	if len(obstacles) == 0 {
		return nil
	}
	return l.follower.converger.Clear(ctx, obstacles, func(clearance converge.Clearance) error {
		l.Observer.Log.Info("taking down what is in the way of a change", "sql", clearance)
		edit := origin.Edit{Reshapes: true, Work: func(tx pgx.Tx) error { return clearance.Run(ctx, tx) }}
		return l.registry.Edit(ctx, l.target, withLockTimeout(ctx, edit))
	})
}

// namedSQL says which of some names a relation or a type has. It leaves out tables and sequences, or else takes them in.
const namedSQL = `SELECT schema, name FROM unnest($1::text[], $2::text[]) AS wanted(schema, name) JOIN pg_namespace n ON n.nspname = schema
	WHERE EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = name AND relkind NOT IN ('r', 'p', 'S'))
		OR EXISTS (SELECT FROM pg_type WHERE typnamespace = n.oid AND typname = name AND typrelid = 0 AND typelem = 0)`

// heldByOthers returns those of the names that something other than a table or a sequence has.
func heldByOthers(ctx context.Context, db pg.Querier, names []pg.Name) ([]pg.Name, error) {
	if len(names) == 0 {
		return nil, nil
	}
	var schemas, bare []string
	for _, name := range names {
		schemas, bare = append(schemas, name.Schema), append(bare, name.Name)
	}
	return pg.Collect(ctx, db, pgx.RowToStructByPos[pg.Name], namedSQL, schemas, bare)
}

// vacateNames frees the names that new and renamed objects need, where a view, an index or a type that the source no longer has holds one.
func (l *look) vacateNames(ctx context.Context) (bool, error) {
	if !l.AlterTarget {
		return false, nil
	}
	enumNames := map[pg.Name]bool{}
	for _, was := range l.allStored.sorted(enum) {
		enumNames[was.Name] = true
	}
	var wanted []pg.Name
	for _, is := range l.present.sorted("") {
		was := l.stored[is.key()]
		isNew := was == nil && is.Kind != enum
		// An enum gives up its name in the pass over names.
		if (isNew || (was != nil && was.Name != is.Name)) && !enumNames[is.Name] {
			wanted = append(wanted, is.Name)
		}
	}
	held, err := heldByOthers(ctx, l.target, wanted)
	var obstacles []converge.Obstacle
	for _, name := range held {
		obstacles = append(obstacles, converge.Obstacle{Change: converge.TakeName, Relation: name})
	}
	return false, errors.Join(err, l.takeDown(ctx, obstacles))
}

// displaceKept moves aside the tables that are only kept, where the source has given the name to a view or a type.
func (l *look) displaceKept(ctx context.Context) (bool, error) {
	kept := map[pg.Name]*shape{}
	for _, was := range l.stored.sorted(table) {
		if was.Dropped && l.present[was.key()] == nil && l.AlterTarget && l.TargetTables[was.Name] != nil {
			kept[was.Name] = was
		}
	}
	taken, err := heldByOthers(ctx, l.source, slices.Collect(maps.Keys(kept)))
	if err != nil {
		return false, err
	}
	var actions []action
	released := map[uint32]bool{}
	for _, name := range taken {
		actions = append(actions, l.retire(kept[name], true, released)...)
	}
	return l.offer(ctx, actions)
}

// provide has the types, collations and functions made that new and changed columns may need.
func (l *look) provide(ctx context.Context) (bool, error) {
	var types []string
	needs := false
	for _, was := range l.stored.sorted(table) {
		is := l.present[was.key()]
		if is == nil || was.Dropped || l.postponed[was.OID] != nil {
			continue
		}
		for _, now := range is.Columns {
			old := was.column(now.Number)
			if old != nil && old.TypeOID == now.TypeOID && old.sortsLike(now) && (now.Generated == "" || old.Default == now.Default) {
				continue
			}
			needs = needs || now.TypeOID >= pg.FirstUserOID || now.Collation != "" || now.Generated != ""
			types = append(types, now.Type)
		}
	}
	if !needs || !l.AlterTarget {
		return false, nil
	}
	if err := l.follower.converger.Prepare(ctx, false); err != nil {
		return false, err
	}
	var lacking bool
	err := l.target.QueryRow(ctx, "SELECT bool_or(to_regtype(name) IS NULL) FROM unnest($1::text[]) AS name", types).Scan(&lacking)
	if err != nil || !lacking {
		return false, err
	}
	// It may be the row type of a table that is new too.
	return l.adopt(ctx)
}
