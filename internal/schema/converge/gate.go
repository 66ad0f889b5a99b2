package converge

import (
	"context"
	"slices"
	"strconv"

	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
)

// unreadKey stands, among what waits, for a relation that may not be in a model.
func unreadKey(oid uint32) schema.Key { return schema.Key{Name: strconv.FormatUint(uint64(oid), 10)} }

// namesDisagree reports whether a table, sequence or enum has another name on the target than in the dump.
func (r *round) namesDisagree() bool {
	for address, shape := range r.outline.Shapes {
		if o := r.source.At(address); o != nil && !r.source.unread(o) && o.Key.Holder() != shape.Name {
			return true
		}
	}
	return false
}

func (r *round) holdsShapes(schemaName string) bool {
	for _, shape := range r.outline.Shapes {
		if shape.Name.Schema == schemaName {
			return true
		}
	}
	return false
}

func (r *round) findBusy(ctx context.Context) error {
	stepping, err := r.Store.Steps().Tables(ctx, r.target.conn)
	r.busy = map[uint32]bool{}
	for _, oid := range slices.Concat(stepping, r.Registry.Unready()) {
		r.busy[oid] = true
	}
	// A step may yet make what the source has dropped since.
	for _, oid := range stepping {
		r.waiting[unreadKey(oid)] = true
	}
	// Work on a partitioned table reaches its partitions, and they may be copied through it.
	var kin []uint32
	for _, shape := range r.outline.Shapes {
		if len(shape.Lineage) > 1 && slices.ContainsFunc(shape.Lineage, func(oid uint32) bool { return r.busy[oid] }) {
			kin = append(kin, shape.Lineage...)
		}
	}
	for _, oid := range kin {
		r.busy[oid] = true
	}
	return err
}

// agrees reports whether the dump shows a source object that stands by itself as the target has been given it.
func (r *round) agrees(o *schema.Object) bool {
	known, cached := r.shown[o]
	if !cached {
		shape, shaped := r.outline.Shapes[o.Address]
		known = !r.source.unread(o) && !r.target.unread(r.target.Find(o.Key)) && (!shaped || r.isConfirmed(shape) || shape.shows(r.source.Model, o))
		// The follower has yet to free the name of a type or a relation that the source has dropped.
		holder, taken := r.shaped[o.Key.Holder()]
		besideType := o.Kind == schema.KindSequence && holder.Class == schema.PGType
		sharesNames := !besideType && (o.Address.Class == schema.PGClass || o.Address.Class == schema.PGType)
		known = known && (!taken || !sharesNames || holder == o.Address)
		r.shown[o] = known
	}
	return known
}

func (r *round) isConfirmed(shape Shape) bool {
	return !shape.Unsettled && r.confirmed == view{r.source.Model, r.outline.Generation}
}

// subjects returns the source's objects that stand by themselves, and that a difference's statements name.
func (r *round) subjects(d *diff.Difference) (tops []*schema.Object) {
	named := []schema.Key{d.Key}
	if d.Source != nil {
		for _, needed := range d.Source.Needs {
			named = append(named, needed.Key)
		}
		if table := r.source.OwningTable(d.Source); table != nil {
			named = append(named, table.Key)
		}
	}
	for _, key := range named {
		if o := r.source.Find(key.Top()); o != nil && !slices.Contains(tops, o) {
			tops = append(tops, o)
		}
	}
	return tops
}

// isOpen reports whether any way of a difference may be tried now.
func (r *round) isOpen(d *diff.Difference) bool {
	if r.inBuild.concerns(d.Key) {
		return false
	}
	if d.Source != nil && slices.ContainsFunc(d.Source.Needs, func(needed *schema.Object) bool { return r.held[needed] }) {
		return false
	}
	if d.Object() == nil {
		// What was lifted may stand on anything that was taken down with it.
		return !r.outline.Changing && len(r.held) == 0
	}
	if _, shaped := r.shaped[d.Key.Holder()]; shaped && d.Source == nil && d.Target.Kind == schema.KindType {
		// The follower has yet to let go of it, or has given it a name that the dump does not show.
		return false
	}
	if d.Source == nil && d.Key.Top() == d.Key && r.lacksUnread() {
		return false
	}
	// A type or a function names a table only for its row type, whatever the columns. The table's next column may need it.
	namesColumns := d.Key.Class == schema.KindTable || d.Key.Class == schema.KindView || d.Key.Class == schema.KindMatView
	byNameOnly := !namesColumns && d.Key.Facet != schema.KindOwnedBy
	return !slices.ContainsFunc(r.subjects(d), func(o *schema.Object) bool {
		return !r.agrees(o) && (!byNameOnly || !r.early || o.Key == d.Key.Top())
	})
}

// lacksUnread reports whether the source has a relation that its model has not, and that would look dropped.
func (r *round) lacksUnread() bool {
	for oid := range r.source.Unread {
		if _, followed := r.outline.Shapes[schema.Relation(oid)]; !followed && r.source.At(schema.Relation(oid)) == nil {
			return true
		}
	}
	return false
}

// hasPassed reports whether every row from before a difference has arrived.
func (r *round) hasPassed(d *diff.Difference, a *attempt) bool {
	if r.early || a.past == 0 || r.Registry.Position() < a.past {
		return false
	}
	if d.Key.Class == schema.KindDomain || d.Key.Class == schema.KindMatView || d.Key.Class == schema.KindPublication {
		// Any table may hold the one, or be read by the others.
		return len(r.busy) == 0
	}
	return !slices.ContainsFunc(r.subjects(d), func(o *schema.Object) bool { return o.Kind == schema.KindTable && r.busy[o.Address.OID] })
}

// stillHolds reports whether the follower and the sync workers have left a difference's tables alone since the round began.
func (r *round) stillHolds(d *diff.Difference, now Outline, unready []uint32) bool {
	return !slices.ContainsFunc(r.subjects(d), func(o *schema.Object) bool {
		setAside := o.Kind == schema.KindTable && !r.busy[o.Address.OID] && slices.Contains(unready, o.Address.OID)
		return setAside || !r.outline.Shapes[o.Address].same(now.Shapes[o.Address])
	})
}

func (r *round) wait(d *diff.Difference) {
	r.waiting[d.Key.Top()] = true
	if d.Source != nil && (d.Outcome == diff.Missing || diff.Scans(d.Source)) {
		r.held[d.Source] = true
	}
}
