package follow

import (
	"cmp"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

type kind string

// The values are the words that ALTER takes.
const (
	table    kind = "TABLE"
	sequence kind = "SEQUENCE"
	enum     kind = "TYPE"
)

// shape is a source object's definition. As stored, it is the one that the target has been given.
// It is a stored format.
type shape struct {
	OID  uint32  `json:"oid"`
	Kind kind    `json:"kind"`
	Name pg.Name `json:"name"`
	// Namespace is the OID of its schema on the source, or zero if that is not known.
	Namespace uint32 `json:"namespace,omitempty"`

	Unlogged bool     `json:"unlogged,omitempty"`
	Columns  []column `json:"columns,omitempty"`
	// Highest is the greatest attribute number ever used, by a dropped column too.
	Highest int16 `json:"highest,omitempty"`
	// Files maps the table, or each of its partitions, to its relfilenode. A rewrite gives it another.
	Files map[uint32]uint32 `json:"files,omitempty"`
	// Parents are those it inherits from or, with a Bound, is a partition of.
	Parents []uint32 `json:"parents,omitempty"`
	Bound   string   `json:"bound,omitempty"`
	// Links maps the table, if it is a partition, and each of its own to the transaction that attached it.
	Links map[uint32]string `json:"links,omitempty"`
	// BornAttached are those of its partitions that were created as such and never emptied, so that the stream has all their rows.
	BornAttached []uint32 `json:"born_attached,omitempty"`
	// Constraints maps the name of every constraint and unique index ever seen on it to its OID.
	Constraints map[string]uint32 `json:"constraints,omitempty"`
	// Membership changes whenever its place in the publications does. It is "" if it has none.
	Membership string `json:"membership,omitempty"`

	// Where holds the filter's texts that pick its rows.
	Where []string `json:"where,omitempty"`

	// Unlisted says that no publication names the table itself, so that it can leave and come back unseen. The next three
	// show that. Placement changes whenever it or an ancestor moves to another schema or parent, unless all tables are published.
	Unlisted  bool   `json:"unlisted,omitempty"`
	Placement string `json:"placement,omitempty"`
	Toast     uint32 `json:"toast,omitempty"`
	// Truncated says that its relfilenode comes from a TRUNCATE. It may miss one.
	Truncated bool `json:"truncated,omitempty"`

	Options string  `json:"options,omitempty"`
	Labels  []label `json:"labels,omitempty"`

	history
}

// history is what is known of a shape beyond the catalog.
type history struct {
	// Changed is a source position past its last change.
	Changed pg.LSN `json:"changed,omitempty"`
	// Epochs are the changes to its streamed columns that the stream may not have passed, oldest first.
	Epochs []epoch `json:"epochs,omitempty"`
	// Retired maps the number of each column that the source dropped and the target kept to its name there.
	Retired map[int16]string `json:"retired,omitempty"`
	// Replaced names the constraints that were dropped and created again, perhaps more lenient.
	Replaced []string `json:"replaced,omitempty"`
	// OwedAttach says that it is yet to be attached to its parent.
	OwedAttach bool `json:"owed_attach,omitempty"`
	// Awaited are the partitions, published through this root, that the target has yet to attach.
	Awaited []uint32 `json:"awaited,omitempty"`
	// Filled says that it is not registered, and that its rows on the target are pgratchet's: from its root, or from before.
	Filled bool `json:"filled,omitempty"`
	// StepsOutdated says that it has changed under the indexes and constraints that wait for a copy.
	StepsOutdated bool `json:"steps_outdated,omitempty"`
	// Dropped says that the source no longer has or publishes it, and Gone that the stream has passed that.
	Dropped bool `json:"dropped,omitempty"`
	Gone    bool `json:"gone,omitempty"`
	// Deselected says that it counts as dropped because the user has left it out.
	Deselected bool `json:"deselected,omitempty"`
	// WithheldDropped are the numbers of the dropped columns that stayed behind, which older changes still have.
	WithheldDropped []int16 `json:"withheld_dropped,omitempty"`
}

// holdsLinks reports whether foreign keys and triggers have to wait for it.
func (h *history) holdsLinks() bool { return !h.Dropped && (h.OwedAttach || h.StepsOutdated) }

// owes reports whether something waits for the stream to pass Changed.
func (h *history) owes() bool {
	return h.OwedAttach || (h.Dropped && !h.Gone)
}

// epoch says that at some time before Until, the streamed columns went from one list of numbers to another.
type epoch struct {
	Until  pg.LSN  `json:"until"`
	Before []int16 `json:"before"`
	After  []int16 `json:"after"`
}

type column struct {
	Number int16  `json:"number"`
	Name   string `json:"name"`
	// Type is as SQL; TypeOID and Modifier are as the stream gives it.
	Type      string `json:"type"`
	TypeOID   uint32 `json:"type_oid"`
	Modifier  int32  `json:"modifier"`
	Collation string `json:"collation,omitempty"`
	// CollationOID is that of one that is not built in. An older format lacks it.
	CollationOID uint32 `json:"collation_oid,omitempty"`
	NotNull      bool   `json:"not_null,omitempty"`
	// Generated is "STORED" or "VIRTUAL", and then Default is its expression.
	Generated string `json:"generated,omitempty"`
	Default   string `json:"default,omitempty"`
	Identity  bool   `json:"identity,omitempty"`
	// Missing is what rows from before the column was added hold in it.
	Missing   *string `json:"missing,omitempty"`
	Inherited bool    `json:"inherited,omitempty"`
	// AlsoOwn says that an inherited one was declared on the table too, and so outlives the parent's.
	AlsoOwn bool `json:"also_own,omitempty"`
	Sent    bool `json:"sent,omitempty"`
	// Withheld holds the filter's texts that keep its values from the target.
	Withheld []string `json:"withheld,omitempty"`
	// Spelt lets the filter's conditions follow it through a rename.
	Spelt catalog.Spellings `json:"spelt,omitempty"`
	// Version changes with every ALTER of the column.
	Version string `json:"version"`
}

func (c column) isWithheld() bool { return len(c.Withheld) > 0 }

func (c column) sortsLike(later column) bool {
	return c.Collation == later.Collation && (c.CollationOID == 0 || c.CollationOID == later.CollationOID)
}

type label struct {
	OID  uint32 `json:"oid"`
	Text string `json:"text"`
	// Version shows a rename that was undone.
	Version string `json:"version"`
}

func (s *shape) column(number int16) *column {
	if i := slices.IndexFunc(s.Columns, func(c column) bool { return c.Number == number }); i >= 0 {
		return &s.Columns[i]
	}
	return nil
}

func (s *shape) withholds(number int16) bool {
	present := s.column(number)
	return (present != nil && present.isWithheld()) || slices.Contains(s.WithheldDropped, number)
}

// hasUserType reports whether a column could hold an enum, which can lie deep inside another type.
func (s *shape) hasUserType() bool {
	return slices.ContainsFunc(s.Columns, func(c column) bool { return c.TypeOID >= pg.FirstUserOID })
}

// nameOnTarget returns "" for a column that the target no longer has.
func (s *shape) nameOnTarget(number int16) string {
	if present := s.column(number); present != nil {
		return present.Name
	}
	return s.Retired[number]
}

func (s *shape) sent() []column {
	return slices.DeleteFunc(slices.Clone(s.Columns), func(c column) bool { return !c.Sent })
}

func numbers(columns []column) []int16 {
	list := make([]int16, len(columns))
	for i, c := range columns {
		list[i] = c.Number
	}
	return list
}

// key tells shapes apart: a type and a table can have the same OID.
type key struct {
	isType bool
	oid    uint32
}

func (s *shape) key() key { return key{s.Kind == enum, s.OID} }

type shapes map[key]*shape

func (all shapes) relation(oid uint32) *shape { return all[key{oid: oid}] }

// sorted returns the shapes of one kind, or all for "", in a steady order.
func (all shapes) sorted(only kind) (list []*shape) {
	for _, s := range all {
		if only == "" || s.Kind == only {
			list = append(list, s)
		}
	}
	slices.SortFunc(list, func(a, b *shape) int { return cmp.Compare(a.OID, b.OID) })
	return list
}

// lineage returns a table and all that it inherits from.
func (all shapes) lineage(oid uint32) []uint32 {
	oids := []uint32{oid}
	for i := 0; i < len(oids); i++ {
		if member := all.relation(oids[i]); member != nil {
			oids = append(oids, slices.DeleteFunc(slices.Clone(member.Parents), func(parent uint32) bool { return slices.Contains(oids, parent) })...)
		}
	}
	return oids
}

// root returns the table at the top of a table's lineage.
func (all shapes) root(oid uint32) uint32 {
	lineage := all.lineage(oid)
	return lineage[len(lineage)-1]
}

// family returns a relation and every table that has the same root.
func (all shapes) family(oid uint32) []uint32 {
	root, members := all.root(oid), []uint32{oid}
	for _, other := range all {
		if len(other.Parents) > 0 && all.root(other.OID) == root {
			members = append(members, other.OID)
		}
	}
	return members
}

func oidsOf(list []*shape) []uint32 {
	oids := make([]uint32, len(list))
	for i, s := range list {
		oids[i] = s.OID
	}
	return oids
}
