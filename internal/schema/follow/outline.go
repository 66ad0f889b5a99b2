package follow

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/converge"
)

// Progress implements converge.Shapes.
func (f *Follower) Progress() (followed pg.LSN, generation uint64) {
	now := f.view.Load()
	return now.complete, now.generation
}

// Outline implements converge.Shapes.
func (f *Follower) Outline() converge.Outline {
	now := f.view.Load()
	outline := converge.Outline{
		Followed: now.complete, Generation: now.generation, Changing: len(now.changing) > 0,
		Shapes: make(map[schema.Address]converge.Shape, len(now.shapes)),
	}
	for _, s := range now.shapes {
		address := schema.Relation(s.OID)
		if s.Kind == enum {
			address.Class = schema.PGType
		}
		if !s.Dropped {
			outline.Shapes[address] = now.outlineOf(s)
		}
	}
	return outline
}

func (v *view) outlineOf(s *shape) converge.Shape {
	outline := converge.Shape{Name: s.Name, Changed: s.Changed, Parents: len(s.Parents), Unsettled: s.OwedAttach}
	for _, l := range s.Labels {
		outline.Labels = append(outline.Labels, l.Text)
	}
	if s.Kind != table {
		return outline
	}
	outline.Lineage = v.shapes.lineage(s.OID)
	outline.Unsettled = outline.Unsettled || slices.ContainsFunc(outline.Lineage, func(oid uint32) bool { return v.changing[oid] })
	outline.Types = make(map[string]string, len(s.Columns))
	for _, c := range s.Columns {
		if c.TypeOID < pg.FirstUserOID {
			outline.Types[c.Name] = c.Type
		}
		if !c.Inherited {
			outline.Own = append(outline.Own, c.Name)
		}
		outline.Columns = append(outline.Columns, c.Name)
	}
	return outline
}
