package drift

import (
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
)

// folded returns the differences that are drift, with one for all that a user made in one statement:
// an extension has its version, and a partitioned table's index those of the partitions.
func folded(sides diff.Sides, differences []*diff.Difference) (drift []*diff.Difference) {
	differences = slices.DeleteFunc(slices.Clone(differences), func(d *diff.Difference) bool { return !d.Drift })
	byKey := map[schema.Key]*diff.Difference{}
	for _, d := range differences {
		byKey[d.Key] = d
	}
	// missing holds, for each object that the target lacks, the difference that tells of it.
	missing := map[*schema.Object]*diff.Difference{}
	for _, d := range differences {
		if followsParent(sides, d, byKey) || isRemade(d, byKey) {
			continue
		}
		if d.Outcome != diff.Missing || d.Source == nil {
			drift = append(drift, d)
			continue
		}
		whole := comesWith(d.Source, missing)
		switch {
		case whole == nil:
			drift, whole = append(drift, d), d
		case d.Source.Kind != schema.KindVersion && d.Script != "":
			whole.Script += " " + d.Script
		}
		missing[d.Source] = whole
	}
	return drift
}

// followsParent holds for what a partition has from its parent, whose statement closes both differences.
func followsParent(sides diff.Sides, d *diff.Difference, byKey map[schema.Key]*diff.Difference) bool {
	o := d.Object()
	goneTrigger := d.Outcome == diff.Extra && o.Kind == schema.KindTrigger
	if o == nil || (o.Kind != schema.KindCheck && o.Kind != schema.KindNotNull && !goneTrigger) {
		return false
	}
	key := o.Key.Top()
	key.Facet = schema.KindTableAttach
	attach := sides.Target.Find(key)
	if attach == nil {
		return false
	}
	return slices.ContainsFunc(attach.Needs, func(parent *schema.Object) bool {
		above := o.Key
		above.Schema, above.Name = parent.Key.Schema, parent.Key.Name
		return parent != attach.Whole && byKey[above] != nil && byKey[above].Outcome == d.Outcome
	})
}

// isRemade holds for a changed object that has no SQL of its own, because that of something which it needs makes it again.
func isRemade(d *diff.Difference, byKey map[schema.Key]*diff.Difference) bool {
	return d.Outcome == diff.Changed && d.Script == "" && slices.ContainsFunc(d.Target.Needs, func(needed *schema.Object) bool {
		other := byKey[needed.Key]
		return other != nil && other.Outcome == diff.Changed && strings.Contains(other.Script, d.Source.SQL)
	})
}

// comesWith returns the difference that a missing object belongs to, or nil.
func comesWith(o *schema.Object, missing map[*schema.Object]*diff.Difference) *diff.Difference {
	if o.Kind == schema.KindVersion {
		return missing[o.Whole]
	}
	if !isIndex(o) && o.Kind != schema.KindIndexAttach {
		return nil
	}
	for _, needed := range o.Needs {
		if isIndex(needed) && missing[needed] != nil {
			return missing[needed]
		}
	}
	return nil
}

func isIndex(o *schema.Object) bool {
	return o.Kind == schema.KindIndex || o.Kind == schema.KindConstraint
}
