package diff

import "github.com/pgratchet/pgratchet/internal/schema"

// Clearing plans the removal of objects that are in the way of a change to the target.
type Clearing struct {
	// Ways are all to be taken, in order.
	Ways []Way
	c    *comparison
}

// NewClearing returns an empty plan.
func NewClearing(target *schema.Model, ledger []schema.Record) *Clearing {
	return &Clearing{c: newComparison(Sides{Source: target, Target: target, Ledger: ledger})}
}

// TakeDown adds an object with all that stands on it, and reports whether it could. What came from the source
// comes back as Missing. The target's own objects are lifted or, without lift, rule it out.
func (p *Clearing) TakeDown(o *schema.Object, lift bool) bool {
	if p.c.gone[o] {
		return true
	}
	if !lift && !p.c.ledger.ours(o) && !p.c.goesWithAnother(o, nil) {
		return false
	}
	way, possible := p.c.takeDown([]*schema.Object{o}, lift)
	if possible {
		p.add(way)
	}
	return possible
}

// MoveAside adds the renaming of an object, if it came from the source.
func (p *Clearing) MoveAside(o *schema.Object) {
	var way Way
	if p.c.ledger.ours(o) && p.c.moveAside(&way, o) {
		p.add(way)
	}
}

func (p *Clearing) add(way Way) {
	for _, o := range way.Drops {
		p.c.gone[o] = true
	}
	p.Ways = append(p.Ways, way)
}
