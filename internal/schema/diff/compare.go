package diff

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/sqltext"
)

// Sides is what is compared.
type Sides struct {
	Source, Target *schema.Model
	// Ledger is empty where nothing has followed the schema.
	Ledger []schema.Record
	Scope  Scope
	// Alike says whether two texts that differ define the same. It may be nil.
	Alike func(source, twin *schema.Object) (bool, error)
}

// Outcome says what is wrong with the target's object.
type Outcome string

// The values are the words that reports use.
const (
	Missing Outcome = "missing"
	Changed Outcome = "changed"
	Extra   Outcome = "extra"
)

// Difference is one object that is not the same on both sides.
type Difference struct {
	Outcome Outcome
	// Source is nil for Extra, and Target for Missing. Both are nil for an object of the target's own that has yet to be put back.
	Source, Target *schema.Object
	Key            schema.Key
	// Drift says that it counts against the proof, and Due that it is ours to close.
	Drift, Due bool
	// Ways are to be tried in turn. One may only clear the way, and leave the object Missing.
	Ways []Way
	// Script closes it for someone who runs all scripts in order. It is "" if no SQL does, or if that must not be shown.
	Script string
}

// Object returns the source's object, or else the target's.
func (d *Difference) Object() *schema.Object {
	if d.Source != nil {
		return d.Source
	}
	return d.Target
}

// Result is what Compare found.
type Result struct {
	// Differences are in an order in which they can be closed.
	Differences []*Difference
	// Renames would do better than some of the differences' ways. After any of them, compare again.
	Renames []*Difference
	// Chosen are the target's columns, partitions, sequences and extensions that it has in a way of its own. They are no drift.
	Chosen []*schema.Object
	// Learnt and Forgotten bring the ledger up to date with what was seen. They hold only once no rename is left to do.
	Learnt    []schema.Record
	Forgotten []schema.Key
}

// tracked reports whether a run follows the schema, or is about to.
func (s Sides) tracked() bool { return len(s.Ledger) > 0 || s.Scope.WillFollow }

type comparison struct {
	Sides
	Result
	ledger ledger
	// leftOut caches whether a source object is neither made nor compared.
	leftOut map[*schema.Object]bool
	// standsIn pairs an index or a constraint with one of the target's own that does its job under another name, both ways.
	standsIn map[*schema.Object]*schema.Object
	// promoted pairs a key with the index that it is to be made of, both ways.
	promoted map[*schema.Object]*schema.Object
	// gone holds the target's objects that a Clearing has dealt with.
	gone  map[*schema.Object]bool
	place map[*schema.Object]int
	// scripted holds the objects of both sides that an earlier script drops or makes.
	scripted map[*schema.Object]bool
	// displaced are the source's objects whose twins a script drops for the sake of another.
	displaced []*schema.Object
}

func newComparison(sides Sides) *comparison {
	c := &comparison{
		Sides: sides, ledger: newLedger(sides.Ledger, sides.Target), leftOut: map[*schema.Object]bool{},
		standsIn: map[*schema.Object]*schema.Object{}, place: map[*schema.Object]int{}, scripted: map[*schema.Object]bool{},
		promoted: map[*schema.Object]*schema.Object{}, gone: map[*schema.Object]bool{},
	}
	for _, m := range []*schema.Model{sides.Source, sides.Target} {
		for i, o := range m.Objects {
			c.place[o] = i
		}
	}
	return c
}

// Compare fails only if Alike does.
func Compare(sides Sides) (*Result, error) {
	c := newComparison(sides)
	c.claimInherited()
	if err := c.findRenames(); err != nil {
		return nil, err
	}
	c.findPromotions()
	for _, twin := range slices.Backward(c.Target.Objects) {
		if c.Source.Find(twin.Key) == nil && c.standsIn[twin] == nil {
			c.extra(twin)
		}
	}
	for _, o := range c.creationOrder() {
		if c.isLeftOut(o) || c.standsIn[o] != nil {
			continue
		}
		twin := c.Target.Find(o.Key)
		if twin == nil {
			c.missing(o)
			continue
		}
		if err := c.pair(o, twin); err != nil {
			return nil, err
		}
	}
	c.restoreDisplaced()
	c.reviewLedger()
	return &c.Result, nil
}

// creationOrder puts an owner and grants right after their subject, so that it is never seen without them.
func (c *comparison) creationOrder() []*schema.Object {
	ordered := make([]*schema.Object, 0, len(c.Source.Objects))
	for _, o := range c.Source.Objects {
		if o.Whole != nil && isAccess(o) {
			continue
		}
		ordered = append(ordered, o)
		for _, part := range c.Source.Parts(o) {
			if isAccess(part) {
				ordered = append(ordered, part)
			}
		}
	}
	return ordered
}

func isAccess(o *schema.Object) bool { return o.Kind == schema.KindOwner || o.Kind == schema.KindGrant }

func (c *comparison) add(d *Difference) {
	d.Key = d.Object().Key
	if way, possible := c.promotion(d.Source); possible {
		d.Ways = slices.Insert(d.Ways, 0, way)
	}
	d.Ways = withVariants(d.Object(), d.Ways)
	if d.Object().Secret() {
		d.Script = ""
	}
	if d.Drift || d.Due {
		c.Differences = append(c.Differences, d)
	}
}

func (c *comparison) missing(o *schema.Object) {
	if o.Kind == schema.KindColumn || o.Kind == schema.KindPartitioning || c.meansNothing(o) || c.isInheritedNotNull(c.Target, o) {
		return
	}
	d := &Difference{Outcome: Missing, Source: o, Drift: !c.tolerated(o)}
	if o.Kind != schema.KindGenerated {
		d.Due, d.Ways = true, c.waysToMake(o)
		d.Script = c.script(nil, []*schema.Object{o})
	}
	// The script that makes a new object makes its owner and grants too.
	if d.Drift && o.Whole != nil && isAccess(o) && c.Target.Find(o.Whole.Key) == nil {
		d.Drift = !c.appendToScriptOf(o.Whole, d.Script)
	}
	c.add(d)
}

func (c *comparison) appendToScriptOf(whole *schema.Object, script string) bool {
	for _, d := range slices.Backward(c.Differences) {
		if d.Source == whole {
			if !whole.Secret() && script != "" {
				d.Script += " " + script
			}
			return true
		}
	}
	return false
}

func (c *comparison) pair(o, twin *schema.Object) error {
	record, recorded := c.ledger.of(twin.Key)
	equal, err := c.equal(o, twin, record)
	if err != nil {
		return err
	}
	// No statement changes an extension's owner.
	if o.Kind == schema.KindExtension && o.Entry.Owner != twin.Entry.Owner {
		c.Chosen = append(c.Chosen, twin)
	}
	if equal {
		c.learn(o, twin, schema.Followed)
		return nil
	}
	if isDatabaseOwner(o) && record.Standing != schema.Followed {
		// Whoever made the target's database has chosen it.
		c.Chosen = append(c.Chosen, twin)
		return nil
	}
	_, wholeRecorded := c.ledger.of(twin.Top().Key)
	// The server gives these by itself, so that there is one says nothing of who wanted it.
	implied := wholeRecorded && (o.Kind == schema.KindOwner || o.Kind == schema.KindNotNull || o.Kind == schema.KindVersion)
	if !recorded && !implied {
		c.learn(o, twin, schema.Foreign)
	}
	remade := record.SourceOID != 0 && record.SourceOID != o.Address.OID
	outdated := (!isAsRecorded(o, record) || remade || namesAside(o, twin)) && (recorded || implied)
	d := &Difference{Outcome: Changed, Source: o, Target: twin, Drift: !c.tolerated(o) && !c.differsInNameOnly(o, twin)}
	switch {
	case shapesRows(o):
		// Another type or layout is the user's choice, for as long as the source keeps its own.
		d.Drift = d.Drift && (outdated || o.Kind == schema.KindGenerated)
		if !d.Drift {
			c.Chosen = append(c.Chosen, twin)
		}
	case o.HoldsData():
	default:
		ours := record.Standing != schema.Foreign
		d.Due = ours && (outdated || (recorded && o.Kind == schema.KindNotNull))
		d.Ways, d.Script = c.waysToChange(o, twin, record), c.changeScript(o, twin)
	}
	if o.Kind == schema.KindVersion && c.Source.Major != c.Target.Major {
		// A newer server need not have the old version.
		d.Drift = outdated && recorded
	}
	c.add(d)
	return nil
}

// shapesRows holds for what is followed in stream order, and so is only compared here.
func shapesRows(o *schema.Object) bool {
	switch o.Kind {
	case schema.KindColumn, schema.KindPartitioning, schema.KindSequence, schema.KindGenerated:
		return true
	case schema.KindTableAttach:
		return o.Key.Class == schema.KindTable
	}
	return false
}

func (c *comparison) extra(twin *schema.Object) {
	if c.isChosen(twin) {
		c.Chosen = append(c.Chosen, twin)
	}
	if twin.HoldsData() || twin.Kind == schema.KindPartitioning || !c.inPlay(twin) || c.meansNothing(twin) || c.isInheritedNotNull(c.Source, twin) {
		return
	}
	record, _ := c.ledger.of(twin.Key)
	d := &Difference{Outcome: Extra, Target: twin}
	switch record.Standing {
	case schema.Followed:
		d.Drift, d.Due = !c.tolerated(twin), true
	case schema.Kept:
		d.Due = true
	default:
		d.Drift = (c.Scope.Strict || c.restricts(twin)) && !c.tolerated(twin)
	}
	// A column that only the target has is no longer generated, whatever becomes of what it was made from.
	leftToStream := shapesRows(twin) || twin.Kind == schema.KindInherits
	d.Due = d.Due && (!leftToStream || c.onOwnColumn(twin) || twin.Key.Class != schema.KindTable)
	d.Due = d.Due && c.promoted[twin] == nil
	if c.goesWithItsWhole(twin) {
		return
	}
	if !c.isAwaitedByLifted(twin) {
		d.Ways = c.waysToRemove(twin)
	}
	if d.Drift {
		d.Script = c.removalScript(twin)
	}
	c.add(d)
}

// isChosen holds for a column, or a way to generate or partition, that the user has added to a table of the source's, and for a harmless setting.
func (c *comparison) isChosen(twin *schema.Object) bool {
	_, recorded := c.ledger.of(twin.Key)
	if twin.Setting != nil {
		return !recorded && c.inPlay(twin) && !c.restricts(twin)
	}
	kinds := []string{schema.KindColumn, schema.KindGenerated, schema.KindPartitioning}
	return !recorded && slices.Contains(kinds, twin.Kind) && c.inPlay(twin)
}

// isAwaitedByLifted reports whether one of the target's own objects, which has yet to be put back, may stand on another.
func (c *comparison) isAwaitedByLifted(twin *schema.Object) bool {
	return twin.Whole == nil && slices.ContainsFunc(c.ledger.lifted, func(putBack sqltext.Text) bool { return putBack.Names(bareName(twin)) })
}

// goesWithItsWhole holds for a part that needs no statement, or must get none: what stays of an object stays whole.
func (c *comparison) goesWithItsWhole(twin *schema.Object) bool {
	if twin.Kind == schema.KindIndexAttach {
		return true
	}
	return twin.Whole != nil && c.Source.Find(twin.Whole.Key) == nil
}

func (c *comparison) learn(o, twin *schema.Object, standing schema.Standing) {
	record := made(o)
	record.TargetOID, record.TargetHash, record.Standing = twin.Address.OID, twin.Hash(), standing
	if c.ledger.stored[record.Key] != record {
		c.Learnt = append(c.Learnt, record)
	}
	c.ledger.seen[record.Key] = true
}

// reviewLedger stores the records that have moved, forgets those whose objects are gone, and asks for what was lifted.
func (c *comparison) reviewLedger() {
	for _, record := range c.ledger.inOrder {
		present := c.Target.Find(record.Key) != nil
		switch {
		case c.ledger.seen[record.Key]:
		case record.Standing == schema.Lifted && !present:
			way := Way{SQL: []string{record.PutBack}, Forget: []schema.Key{record.Key}, Late: true}
			c.Differences = append(c.Differences, &Difference{Outcome: Missing, Key: record.Key, Drift: true, Due: true, Ways: []Way{way}, Script: record.PutBack})
		case !present || record.Standing == schema.Lifted:
			c.Forgotten = append(c.Forgotten, record.Key)
		case c.ledger.stored[record.Key] != record:
			c.Learnt = append(c.Learnt, record)
		}
	}
	for key := range c.ledger.stored {
		if _, still := c.ledger.of(key); !still {
			c.Forgotten = append(c.Forgotten, key)
		}
	}
}
