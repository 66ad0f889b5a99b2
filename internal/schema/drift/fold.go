package drift

import (
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
)

// folded returns the differences that are drift, with one for all that a user made in one statement:
// an extension has its version, and a partitioned table's index those of the partitions.
func folded(differences []*diff.Difference) (drift []*diff.Difference) {
	// missing holds, for each object that the target lacks, the difference that tells of it.
	missing := map[*schema.Object]*diff.Difference{}
	for _, d := range differences {
		if !d.Drift {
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
