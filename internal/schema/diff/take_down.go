package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/schema"
)

// standingOn returns some of the target's objects and all that needs them, in the order to drop them.
func (c *comparison) standingOn(roots []*schema.Object) (all []*schema.Object) {
	visited := maps.Clone(c.gone)
	var visit func(*schema.Object)
	visit = func(o *schema.Object) {
		if visited[o] {
			return
		}
		visited[o] = true
		for _, dependent := range slices.Backward(c.Target.Dependents(o)) {
			// A sequence is only owned, and a facet of its own says so.
			if dependent.Kind != schema.KindSequence || schema.IsIdentity(dependent.Entry) {
				visit(dependent)
			}
		}
		// A partition's index cannot be dropped but with its parent's, and then must be.
		if o.Kind == schema.KindIndexAttach {
			for _, index := range o.Needs {
				if index != o.Whole && Scans(index) {
					defer visit(index)
				}
			}
		}
		all = append(all, o)
	}
	for _, root := range roots {
		visit(root)
	}
	return all
}

// takeDown removes some objects with all that stands on them, and never with CASCADE. That is not possible if any of it holds data.
// With lift, what is not ours to make again is stored to be put back; without, it makes the whole impossible.
func (c *comparison) takeDown(roots []*schema.Object, lift bool) (way Way, possible bool) {
	way.Drops = c.standingOn(roots)
	for _, o := range way.Drops {
		if o.HoldsData() || o.Kind == schema.KindGenerated {
			return way, false
		}
		if !c.goesWithAnother(o, way.Drops) {
			sql := c.dropSQL(o)
			if len(sql) == 0 {
				return way, false
			}
			way.SQL = append(way.SQL, sql[0])
		}
		comesBack := c.ledger.ours(o) && (c.Source == c.Target || c.inPlay(o))
		switch {
		case comesBack || c.isImplied(o, way.Drops):
		case !lift && !slices.Contains(way.Drops, o.Whole) && !slices.Contains(roots, o), lift && o.Secret():
			return way, false
		case lift:
			way.Save = append(way.Save, schema.Record{Key: o.Key, Standing: schema.Lifted, PutBack: putBackSQL(o)})
		}
	}
	slices.Reverse(way.Save)
	return way, true
}

func putBackSQL(o *schema.Object) string {
	if o.Kind == schema.KindMatView && o.Entry.Populated {
		return strings.TrimSuffix(o.SQL, "NO DATA;") + "DATA;"
	}
	return o.SQL
}

// isImplied holds for what the server makes by itself along with one of ours, and so may have no record yet.
func (c *comparison) isImplied(o *schema.Object, dropped []*schema.Object) bool {
	if o.Kind == schema.KindOwner || o.Kind == schema.KindMember {
		return c.ledger.ours(o.Whole)
	}
	if o.Kind == schema.KindRule && o.Key.PartName() == "_RETURN" {
		return c.ledger.ours(o.Whole)
	}
	return o.Kind == schema.KindIndexAttach || (Scans(o) && c.goesWithAnother(o, dropped) && o.Key.Class == schema.KindTable)
}

// goesWithAnother reports whether dropping the others drops an object too.
func (c *comparison) goesWithAnother(o *schema.Object, dropped []*schema.Object) bool {
	if o.Kind == schema.KindIndexAttach || slices.Contains(dropped, o.Whole) {
		return true
	}
	if o.Kind == schema.KindIndex || o.Kind == schema.KindConstraint {
		return c.Target.Find(schema.PartKey(o.Key.Top(), schema.KindIndexAttach, o.Key.PartName())) != nil
	}
	// A partition's trigger has an entry only for its state.
	if o.Kind == schema.KindTrigger && o.Drop == "" {
		return slices.ContainsFunc(o.Needs, func(parent *schema.Object) bool { return parent.Kind == o.Kind && slices.Contains(dropped, parent) })
	}
	// A partition has its parent's checks.
	return o.Kind == schema.KindCheck && slices.ContainsFunc(dropped, func(other *schema.Object) bool {
		attach := facet(c.Target, o.Key.Top(), schema.KindTableAttach)
		return other.Key.Part == o.Key.Part && other.Whole != o.Whole && attach != nil && slices.Contains(attach.Needs, other.Whole)
	})
}

// script drops some of the target's objects and makes some of the source's, less what earlier scripts have.
func (c *comparison) script(dropped, made []*schema.Object) (script string) {
	add := func(o *schema.Object, sql string) {
		if !c.scripted[o] && !o.Secret() {
			c.scripted[o], script = true, script+" "+sql
		}
	}
	for _, twin := range dropped {
		if sql := c.dropSQL(twin); len(sql) > 0 && !c.goesWithAnother(twin, dropped) {
			add(twin, sql[0])
		}
		c.scripted[twin] = true
	}
	for _, o := range made {
		if o.Kind == "FUNCTION" || o.Kind == "PROCEDURE" {
			// A body may name what a later script makes.
			add(o, "SET check_function_bodies = off; "+c.makeSQL(o))
		} else {
			add(o, c.makeSQL(o))
		}
	}
	return strings.TrimSpace(script)
}

func (c *comparison) removalScript(twin *schema.Object) string {
	way, possible := c.takeDown([]*schema.Object{twin}, len(c.Ledger) == 0)
	if !possible || !c.allFromSource(way.Drops, twin) {
		return ""
	}
	for _, dropped := range way.Drops {
		if o := c.Source.Find(dropped.Key); o != nil {
			c.displaced = append(c.displaced, o)
		}
	}
	return c.script(way.Drops, nil)
}

func (c *comparison) changeScript(o, twin *schema.Object) string {
	if c.scripted[twin] {
		return c.script(nil, []*schema.Object{o})
	}
	inPlace, alters := c.inPlace(o, twin)
	way, possible := c.takeDown([]*schema.Object{twin}, true)
	possible = possible && c.allFromSource(way.Drops, twin)
	// Whether a view or a function can be replaced, only the server can tell.
	if alters && (!possible || !mayRefuse(o, twin)) {
		return strings.Join(inPlace.SQL, " ")
	}
	if !possible {
		return ""
	}
	return c.script(way.Drops, c.twinsOf(way.Drops))
}

// allFromSource reports whether a script that drops these for the sake of one loses nothing of the target's own.
func (c *comparison) allFromSource(dropped []*schema.Object, root *schema.Object) bool {
	return !slices.ContainsFunc(dropped, func(o *schema.Object) bool {
		return o != root && !c.scripted[o] && !c.ledger.ours(o) && c.Source.Find(o.Key) == nil && !c.goesWithAnother(o, dropped)
	})
}

// restoreDisplaced adds to the last script whatever the scripts have dropped for the sake of something else.
func (c *comparison) restoreDisplaced() {
	slices.SortFunc(c.displaced, func(a, b *schema.Object) int { return cmp.Compare(c.place[a], c.place[b]) })
	script := c.script(nil, slices.DeleteFunc(c.displaced, c.isLeftOut))
	for _, d := range slices.Backward(c.Differences) {
		if script != "" && d.Drift && d.Script != "" {
			d.Script += " " + script
			return
		}
	}
}
