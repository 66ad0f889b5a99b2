package diff

import (
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/sqltext"
)

// Scope is the part of the source's schema that the target is meant to have. Its zero value is all of it.
type Scope struct {
	// Omitted holds what is not replicated. Whatever needs such an object is left out with it.
	Omitted map[schema.Address]bool
	// Unsent holds, by their tables' OIDs, the columns that stay behind. Nothing can be required of them.
	Unsent     map[uint32][]string
	Exclusions schema.Exclusions
	// Publications are those that the subscription reads.
	Publications   []string
	NoOwner, NoACL bool
	// WillFollow judges a target that has no ledger yet as a run will.
	WillFollow bool
	// Strict takes for drift even the harmless objects that only the target has.
	Strict bool
	// SourceRoles counts only without a ledger. A grant to one of them that only the target has is taken for one that the source revoked.
	SourceRoles map[string]bool
}

// isLeftOut reports whether a source object is neither made nor compared.
func (c *comparison) isLeftOut(o *schema.Object) bool {
	if known, cached := c.leftOut[o]; cached {
		return known
	}
	// A cycle of needs ends here.
	c.leftOut[o] = false
	c.leftOut[o] = c.Scope.Omitted[o.Address] || c.unwanted(c.Source, o) || c.infeasible(o)
	return c.leftOut[o]
}

func (c *comparison) infeasible(o *schema.Object) bool {
	switch {
	case o.Kind == schema.KindColumn && o.HoldsData():
		return c.isLeftOut(o.Whole)
	case o.HoldsData():
		return c.Target.Find(o.Key) == nil
	case o.Kind == schema.KindMember:
		return c.isLeftOut(o.Whole) || !c.sameInstallation(o.Whole.Key)
	case o.Kind == schema.KindIdentity:
		// It brings its sequence along.
		return c.isLeftOut(o.Whole) || c.lacksColumn(o)
	case o.Kind == schema.KindTableAttach && slices.ContainsFunc(o.Needs, func(parent *schema.Object) bool { return parent != o.Whole && c.laidOutOtherwise(parent) }):
		return true
	case o.Kind == schema.KindIndexAttach:
		attach := facet(c.Source, o.Whole.Key, schema.KindTableAttach)
		if attach == nil || c.isLeftOut(attach) {
			return true
		}
	}
	return slices.ContainsFunc(o.Needs, c.isLeftOut) || c.lacksColumn(o) || c.namesAbsentOwner(o)
}

// sameInstallation reports whether both sides have an extension in one version and schema, so that its members should be the same.
func (c *comparison) sameInstallation(extension schema.Key) bool {
	o, twin := c.Source.Find(extension), c.Target.Find(extension)
	return o != nil && twin != nil && o.Entry.Version == twin.Entry.Version && sqltext.Same(o.SQL, twin.SQL)
}

// unwanted holds for what the user has excluded, and for the publications that serve pgratchet, on either side.
func (c *comparison) unwanted(m *schema.Model, o *schema.Object) bool {
	if o.Kind == schema.KindPublication {
		paired := o.Key
		paired.Name = catalog.InsertsPublication(o.Key.Name)
		companion := m.Find(paired)
		marked := catalog.IsCompanion(o.Key.Name, o.SQL) || (companion != nil && catalog.IsCompanion(paired.Name, companion.SQL))
		if marked || slices.Contains(c.Scope.Publications, o.Key.Name) {
			return true
		}
	}
	return c.Scope.Exclusions.Excludes(o)
}

func facet(m *schema.Model, of schema.Key, name string) *schema.Object {
	of.Facet = name
	return m.Find(of)
}

// laidOutOtherwise reports whether the target has a partitioned table, but not partitioned like the source's.
func (c *comparison) laidOutOtherwise(table *schema.Object) bool {
	layout, twin := facet(c.Source, table.Key, schema.KindPartitioning), facet(c.Target, table.Key, schema.KindPartitioning)
	if layout == nil {
		return false
	}
	record, _ := c.ledger.of(layout.Key)
	return twin == nil || (twin.SQL != layout.SQL && record.Standing != schema.Followed)
}

// lacksColumn reports whether a part of a table is about a column that the target lacks, or is never sent a value for.
func (c *comparison) lacksColumn(o *schema.Object) bool {
	if o.Key.Class != schema.KindTable || o.Whole == nil {
		return false
	}
	absent := c.absentColumns(o.Top())
	if requires(o) {
		absent = slices.Concat(absent, c.Scope.Unsent[o.Top().Address.OID])
	}
	if len(absent) == 0 || o.Key.Part == "" {
		return slices.Contains(absent, o.Key.Column)
	}
	// Its columns come after the names of the table and the part.
	before, _, _, _ := sqltext.Lex(o.SQL).CutBrackets()
	return slices.ContainsFunc(absent, sqltext.Lex(o.SQL).From(before.Len()).Names)
}

func (c *comparison) absentColumns(table *schema.Object) (names []string) {
	// Only its own columns are printed.
	if twin := c.Target.Find(table.Key); twin == nil || slices.ContainsFunc(c.Target.Parts(twin), takesColumns) {
		return nil
	}
	for _, part := range c.Source.Parts(table) {
		if part.Kind == schema.KindColumn && c.Target.Find(part.Key) == nil {
			names = append(names, part.Key.Column)
		}
	}
	return names
}

func takesColumns(o *schema.Object) bool {
	return o.Kind == schema.KindInherits || o.Key.Facet == schema.FacetOf
}

// namesAbsentOwner holds for the ownership of a sequence by a table that is left out.
func (c *comparison) namesAbsentOwner(o *schema.Object) bool {
	table := c.Source.OwningTable(o)
	return table != nil && c.isLeftOut(table)
}

// inPlay reports whether an object that only the target has is any of our business.
func (c *comparison) inPlay(twin *schema.Object) bool {
	if c.unwanted(c.Target, twin) || slices.ContainsFunc(twin.Needs, func(needed *schema.Object) bool { return c.unwanted(c.Target, needed) }) {
		return false
	}
	top := twin.Top()
	if record, _ := c.ledger.of(top.Key); c.Source.InExtension(schema.Address{Class: record.Catalog, OID: record.SourceOID}) {
		// The source still has it, and it is about to join that extension here too.
		return false
	}
	if twin.Kind == schema.KindMember && !c.sameInstallation(top.Key) {
		return false
	}
	if o := c.Source.Find(top.Key); o != nil {
		return !c.isLeftOut(o)
	}
	// A table that is kept, or is the target's own, stays as it is.
	return !top.HoldsData()
}

// onOwnColumn reports whether a facet is of a column that only the target has.
func (c *comparison) onOwnColumn(twin *schema.Object) bool {
	column := twin.Key.Top()
	column.Column = twin.Key.Column
	return twin.Key.Column != "" && c.Target.Find(column) != nil && c.Source.Find(column) == nil
}

// requires holds for what refuses rows.
func requires(o *schema.Object) bool {
	switch o.Kind {
	case schema.KindConstraint, schema.KindCheck, schema.KindForeignKey, schema.KindNotNull:
		return true
	}
	return o.Kind == schema.KindIndex && strings.HasPrefix(o.SQL, "CREATE UNIQUE ")
}

// restricts reports whether one of the target's own objects could make it answer otherwise than the source.
// Whatever is not known to be harmless could.
func (c *comparison) restricts(twin *schema.Object) bool {
	if twin.Whole == nil || c.onOwnColumn(twin) {
		return false
	}
	if twin.Key.Class == schema.KindDatabase {
		return c.restrictsDatabase(twin)
	}
	untracked := !c.tracked()
	switch twin.Kind {
	case schema.KindStatistics, schema.KindComment, schema.KindLabel, schema.KindReplicaIdentity, schema.KindOwner,
		schema.KindTableAttach, schema.KindInherits, schema.KindOwnedBy, schema.KindGenerated, schema.KindPublishedTable, schema.KindMember:
		return false
	case schema.KindIndex:
		return requires(twin)
	case schema.KindOption:
		disabled := twin.Key.Facet == schema.FacetFiring && sqltext.Lex(twin.SQL).Has("DISABLE")
		return disabled || twin.Key.Facet == schema.FacetForced || twin.Key.Facet == schema.FacetUnlogged || strings.HasPrefix(twin.Key.Facet, schema.FacetMapping)
	case schema.KindDefault, schema.KindIdentity:
		return untracked
	case schema.KindGrant:
		return twin.Grant.Revokes || twin.Grant.Grantee == schema.Everyone || (untracked && c.Scope.SourceRoles[twin.Grant.Grantee])
	}
	return true
}
