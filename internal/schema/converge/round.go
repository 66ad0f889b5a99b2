package converge

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/schema/standin"
	"github.com/pgratchet/pgratchet/internal/slot"
)

var (
	errNoWay    = errors.New("no statement does that without losing something")
	errUnclosed = errors.New("its statements ran, and left it different")
)

// round is one comparison, and the work that it leads to.
type round struct {
	*Converger
	*diff.Result
	// early leaves out all that has to wait for the stream.
	early   bool
	outline Outline
	version uint64
	// shaped holds the source's address of each table, enum and dropped sequence, by its name on the target.
	shaped map[pg.Name]schema.Address
	// busy holds the tables whose rows, or whose steps, have yet to come.
	busy map[uint32]bool
	// shown caches Shape.shows, and inBuild is what the builder had before the target was read.
	shown   map[*schema.Object]bool
	inBuild *build

	// waiting holds what stands by itself and has work left, and held the source's objects that have yet to be made.
	waiting map[schema.Key]bool
	held    map[*schema.Object]bool
	// locked names an object whose statement has met another session's lock.
	locked string
	// stale says that the dump and a shape disagree, and skipped that they do in a name, so that nothing could be done.
	stale, skipped bool
}

// converge runs rounds for as long as they achieve something, and returns the last.
func (c *Converger) converge(ctx context.Context, early bool) (*round, error) {
	for {
		r := &round{Converger: c, early: early, shown: map[*schema.Object]bool{}, waiting: map[schema.Key]bool{}, held: map[*schema.Object]bool{}}
		before := c.attempts.successes
		if err := r.run(ctx); err != nil {
			return nil, err
		}
		if c.attempts.successes == before {
			return r, r.conclude(ctx)
		}
	}
}

func (r *round) run(ctx context.Context) error {
	if err := r.compare(ctx); err != nil || r.skipped {
		return err
	}
	r.attempts.keep(slices.Concat(r.Renames, r.Differences), r.from)
	before := r.attempts.successes
	if err := r.rename(ctx); err != nil || r.skipped || r.attempts.successes != before {
		return err
	}
	if err := r.learn(ctx); err != nil {
		return err
	}
	if err := r.mark(ctx); err != nil {
		return err
	}
	return r.work(ctx, slices.DeleteFunc(slices.Clone(r.Differences), func(d *diff.Difference) bool { return !d.Due }))
}

// compare reads the target last, so that whatever the ledger and the shapes say has been done, it shows.
func (r *round) compare(ctx context.Context) error {
	if err := r.collectBuild(ctx); err != nil {
		return err
	}
	r.outline, r.version = r.Shapes.Outline(), r.Registry.Version()
	r.shaped = make(map[pg.Name]schema.Address, len(r.outline.Shapes))
	for address, shape := range r.outline.Shapes {
		// A sequence that stays is in nobody's way: only a type can share its name.
		if o := r.source.At(address); o == nil || o.Kind != schema.KindSequence {
			r.shaped[shape.Name] = address
		}
	}
	if r.skipped = r.namesDisagree(); r.skipped {
		return nil
	}
	if err := r.findBusy(ctx); err != nil {
		return err
	}
	ledger, err := r.Store.Ledger().All(ctx, r.target.conn)
	if err != nil {
		return err
	}
	if _, err := r.refresh(ctx, &r.target, true); err != nil {
		return err
	}
	scope, err := r.scope(ctx)
	if err != nil {
		return err
	}
	r.Result, err = diff.Compare(diff.Sides{
		Source: r.source.Model, Target: r.target.Model, Ledger: ledger, Scope: scope,
		Alike: func(o, twin *schema.Object) (bool, error) { return r.isAlike(ctx, o, twin) },
	})
	if err == nil {
		r.Differences = append(r.Differences, r.unfilledViews()...)
	}
	return err
}

func (r *round) scope(ctx context.Context) (diff.Scope, error) {
	scope := diff.Scope{
		Omitted: map[schema.Address]bool{}, Exclusions: r.exclusions, Publications: r.Definition.Publications,
		NoOwner: r.Definition.NoOwner, NoACL: r.Definition.NoACL,
	}
	if !r.Definition.OwnsPublications || !r.Definition.Filter().Empty() {
		if err := r.readPublished(ctx); err != nil {
			return scope, err
		}
		maps.Copy(scope.Omitted, r.published.Omitted)
		scope.Unsent = r.published.Unsent
	}
	for _, o := range r.source.Objects {
		if _, followed := r.outline.Shapes[o.Address]; o.Kind == schema.KindTable {
			scope.Omitted[o.Address] = !followed
		}
	}
	return scope, nil
}

func (c *Converger) readPublished(ctx context.Context) error {
	if c.published.of == c.source.Model {
		return nil
	}
	request := c.Inventory
	if request.Filter = c.Shapes.Filter(); c.Definition.OwnsPublications {
		// The shapes say which tables are replicated, and some may have been renamed out of the patterns.
		request.Include, request.Exclude = nil, nil
	}
	inventory, err := catalog.TakeInventory(ctx, c.source.conn, c.target.conn, request)
	if err != nil {
		return err
	}
	if c.published.Scope, err = dump.NewScope(ctx, c.source.conn, inventory, c.Definition.OwnsPublications); err == nil {
		c.published.of = c.source.Model
	}
	return err
}

func (r *round) isAlike(ctx context.Context, o, twin *schema.Object) (bool, error) {
	texts := [2]string{o.SQL, twin.SQL}
	if r.alike[texts] || !r.agrees(o.Top()) || r.inBuild.concerns(o.Key) {
		return r.alike[texts], nil
	}
	alike, err := standin.Alike(ctx, r.target.conn, o, twin)
	if errors.Is(err, standin.ErrCannot) {
		return false, nil
	}
	if alike {
		r.alike[texts] = true
	}
	return alike, err
}

// unfilledViews asks for the materialized views to be filled that are on the source. A cutover refreshes them all.
func (r *round) unfilledViews() (fills []*diff.Difference) {
	for _, o := range r.source.Objects {
		twin := r.target.Find(o.Key)
		if o.Kind == schema.KindMatView && o.Entry.Populated && twin != nil && !twin.Entry.Populated && !r.exclusions.Excludes(o) {
			way := diff.Way{SQL: []string{refreshPrefix + o.Key.Holder().Quoted() + ";"}, Late: true}
			key := o.Key
			key.Facet = "ROWS"
			fills = append(fills, &diff.Difference{Outcome: diff.Changed, Source: o, Target: twin, Key: key, Due: true, Ways: []diff.Way{way}})
		}
	}
	return fills
}

const refreshPrefix = "REFRESH MATERIALIZED VIEW "

// rename comes before all else, since until then one object looks like two.
func (r *round) rename(ctx context.Context) error {
	var possible []*diff.Difference
	for _, d := range r.Renames {
		switch {
		case d.Source.Kind == schema.KindSchema && r.holdsShapes(d.Target.Key.Name):
			// The follower renames it between two batches, if it can be.
			r.skipped = r.skipped || r.outline.Followed < r.attempts.byID[idOf(d)].from
		case d.Source.Whole == nil && !r.agrees(d.Source):
			r.skipped = true
		default:
			possible = append(possible, d)
		}
	}
	if r.skipped {
		return nil
	}
	return r.work(ctx, apart(possible))
}

// apart leaves for the next round the renames whose statements an earlier one outdates.
func apart(renames []*diff.Difference) []*diff.Difference {
	if i := slices.IndexFunc(renames, func(d *diff.Difference) bool { return d.Source.Kind == schema.KindSchema && len(d.Ways[0].Drops) > 0 }); i >= 0 {
		return renames[i : i+1]
	}
	displaced := map[*schema.Object]bool{}
	return slices.DeleteFunc(renames, func(d *diff.Difference) bool {
		involved := append([]*schema.Object{d.Target}, d.Ways[0].Drops...)
		clashes := slices.ContainsFunc(involved, func(o *schema.Object) bool { return displaced[o] })
		for _, o := range involved {
			displaced[o] = true
		}
		return clashes
	})
}

// learn stores what the comparison saw, of all that was not changing meanwhile.
func (r *round) learn(ctx context.Context) error {
	if len(r.Learnt)+len(r.Forgotten) == 0 {
		return nil
	}
	restless := map[pg.Name]bool{}
	now := r.Shapes.Outline().Shapes
	for _, shapes := range [][2]map[schema.Address]Shape{{now, r.outline.Shapes}, {r.outline.Shapes, now}} {
		for address, shape := range shapes[0] {
			restless[shape.Name] = restless[shape.Name] || !shape.same(shapes[1][address])
		}
	}
	unsure := func(key schema.Key) bool {
		subjects := r.subjects(&diff.Difference{Key: key, Source: r.source.Find(key)})
		return restless[key.Holder()] || r.waiting[key.Top()] || r.inBuild.concerns(key) ||
			slices.ContainsFunc(subjects, func(o *schema.Object) bool { return restless[o.Key.Holder()] || !r.agrees(o) })
	}
	learnt := slices.DeleteFunc(r.Learnt, func(record schema.Record) bool { return unsure(record.Key) })
	forgotten := slices.DeleteFunc(r.Forgotten, func(key schema.Key) bool { return unsure(key) || len(r.target.Unread) > 0 })
	return r.Store.Ledger().Save(ctx, r.target.conn, learnt, forgotten)
}

// mark gives each difference that has to wait for the stream a position to wait for.
func (r *round) mark(ctx context.Context) (err error) {
	var past pg.LSN
	for _, d := range r.Differences {
		a := r.attempts.byID[idOf(d)]
		if r.early || !d.Due || a.past != 0 || !slices.ContainsFunc(d.Ways, func(w diff.Way) bool { return w.Late }) {
			continue
		}
		if past == 0 {
			if past, err = slot.SendQuietMarker(ctx, r.source.conn); err != nil {
				return err
			}
			r.Hurry(past)
		}
		a.past = past
	}
	return nil
}

// conclude gives up on what has failed with everything else in place, and notes all that is still to come.
func (r *round) conclude(ctx context.Context) error {
	if r.skipped || r.early {
		return nil
	}
	r.noteUnsettled()
	idle := len(r.waiting) == 0
	var kept []schema.Record
	for _, d := range r.Differences {
		a := r.attempts.byID[idOf(d)]
		needed := d.Outcome == diff.Extra && d.Target.Whole == nil &&
			(errors.Is(a.failure, errNoWay) || problem.Code(a.failure) == pgerrcode.DependentObjectsStillExist)
		switch {
		case a.failure == nil || a.final:
		case !a.fair || (needed && !idle && d.Drift):
			r.waiting[d.Key.Top()] = true
		case needed && d.Drift:
			a.giveUp()
			r.Observer.Log.Warn("dropped on the source, and kept on the target, where something still needs it", "object", d.Key)
			kept = append(kept, schema.Record{Key: d.Key, Catalog: d.Target.Address.Class, TargetOID: d.Target.Address.OID, Standing: schema.Kept})
		default:
			a.giveUp()
			r.noteRefusal(d, a)
		}
	}
	r.noteRefusedIdentities()
	return r.Store.Ledger().Save(ctx, r.target.conn, kept, nil)
}

func (r *round) noteRefusedIdentities() {
	refused := map[pg.Name]bool{}
	for _, d := range r.Differences {
		if d.Outcome == diff.Missing && d.Key.Facet == schema.KindIdentity && r.attempts.byID[idOf(d)].pause != 0 {
			refused[d.Key.Holder()] = true
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.noIdentity = refused
}

// noteUnsettled adds to what waits the relations that may have work which this round could not see.
func (r *round) noteUnsettled() {
	for address := range r.outline.Shapes {
		if o := r.source.At(address); o != nil && !r.agrees(o) {
			r.waiting[o.Key], r.stale = true, true
		}
	}
	for oid := range maps.Keys(r.source.Unread) {
		_, followed := r.outline.Shapes[schema.Relation(oid)]
		if o := r.source.At(schema.Relation(oid)); followed || o == nil || !o.HoldsData() {
			r.waiting[unreadKey(oid)] = true
		}
	}
	for oid := range maps.Keys(r.target.Unread) {
		if o := r.target.At(schema.Relation(oid)); o == nil || r.source.Find(o.Key) != nil {
			r.waiting[unreadKey(oid)] = true
		}
	}
}
