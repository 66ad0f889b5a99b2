package dump

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
	"github.com/pgratchet/pgratchet/internal/sqltext"
)

// Scope is the part of the source's schema that a subscription creates: everything but the
// tables and sequences that it leaves out, and whatever is built on those.
type Scope struct {
	// Omitted holds all that is not created.
	Omitted map[Address]bool
	// Unsent holds, by table, the columns that the filter or the user's publication leaves out. They can be neither NOT NULL nor checked.
	Unsent map[uint32][]string
	// Unkept describes the rules that what arrives would break.
	Unkept []string
	// Present is what the target has already. It may be nil.
	Present *schema.Model
	// OldestMajor is the older of the two servers' versions. It goes with Present.
	OldestMajor int
	// GivesDatabase says that the target's database is to get the source's owner.
	GivesDatabase bool
	// Refreshes fills the materialized views that the target has already, too.
	Refreshes bool
	// leftOut holds the tables and sequences among Omitted that are not replicated, and broken the constraints and indexes of Unkept.
	leftOut map[uint32]bool
	broken  map[Address]bool
	// brokenChecks holds the names of the check constraints among those, by table.
	brokenChecks map[uint32][]string
}

// NewScope keeps the replicated relations and those they cannot exist without.
func NewScope(ctx context.Context, source pg.Querier, inv *catalog.Inventory, ownPublication bool) (*Scope, error) {
	kept := map[uint32]bool{}
	for _, table := range inv.Tables {
		kept[table.OID] = true
	}
	var tables []uint32
	for _, table := range slices.Concat(inv.Partitioned, inv.Unlogged) {
		tables = append(tables, table.OID)
	}
	for oid, table := range inv.SourceTables {
		if kept[oid] || (ownPublication && inv.Selects(table)) || slices.ContainsFunc(table.Ancestors, func(a uint32) bool { return kept[a] }) {
			tables = append(tables, oid)
		}
	}
	tables, err := pg.Collect(ctx, source, pgx.RowTo[uint32], `WITH RECURSIVE kept(oid) AS (
		SELECT unnest($1::oid[]) UNION SELECT inhparent FROM pg_inherits JOIN kept ON inhrelid = kept.oid) TABLE kept`, tables)
	if err != nil {
		return nil, err
	}
	for _, oid := range tables {
		kept[oid] = true
	}
	for _, sequence := range inv.Sequences {
		kept[sequence.OID] = true
	}
	keep, leftOut := tables, []uint32{}
	for oid := range inv.SourceTables {
		if !kept[oid] {
			leftOut = append(leftOut, oid)
		}
	}
	for _, sequence := range inv.SourceSequences {
		if kept[sequence.OID] || slices.ContainsFunc(sequence.Tables, func(oid uint32) bool { return kept[oid] }) {
			keep = append(keep, sequence.OID)
		} else {
			leftOut = append(leftOut, sequence.OID)
		}
	}
	scope := &Scope{leftOut: setOf(leftOut)}
	if err := scope.findBroken(ctx, source, inv.Narrowed()); err != nil {
		return nil, err
	}
	var classes, oids []uint32
	for address := range scope.broken {
		classes, oids = append(classes, address.Class), append(oids, address.OID)
	}
	// What depends on an omitted object is omitted, and so is the whole of which it is an internal part.
	omitted, err := pg.Collect(ctx, source, pgx.RowToStructByPos[Address], `WITH RECURSIVE omitted(class, oid) AS (
			SELECT 'pg_class'::regclass::oid, unnest($1::oid[]) UNION ALL SELECT * FROM unnest($3::oid[], $4::oid[])
			UNION
			SELECT next.class, next.oid FROM omitted o, LATERAL (
				SELECT classid, objid FROM pg_depend WHERE refclassid = o.class AND refobjid = o.oid
				UNION ALL
				SELECT refclassid, refobjid FROM pg_depend WHERE classid = o.class AND objid = o.oid AND deptype = 'i'
			) AS next(class, oid) WHERE NOT (next.class = 'pg_class'::regclass AND next.oid IN (SELECT unnest($2::oid[])))
		) TABLE omitted`, leftOut, append(keep, 0), classes, oids)
	scope.Omitted = setOf(omitted)
	return scope, err
}

func (s *Scope) wants(unit uint32) bool { return !s.leftOut[unit] }

// Objects returns those of a model that are to be created.
func (s *Scope) Objects(model *schema.Model, exclusions schema.Exclusions) []*schema.Object {
	unwanted := s.unwanted(model, exclusions)
	return slices.DeleteFunc(slices.Clone(model.Objects), func(o *schema.Object) bool {
		return unwanted[o] || s.Omitted[o.Address] || s.Omitted[o.Top().Address] || s.isPresent(o)
	})
}

// isPresent reports whether the target has an object, so that it is left alone, whoever owns it. If it differs, that is drift.
// What merely adds to it, as a grant does, is present only if it is the same.
func (s *Scope) isPresent(o *schema.Object) bool {
	if s.Present == nil {
		return false
	}
	twin, isPublic := s.Present.Find(o.Key), o.Key.Top() == schema.PublicSchema
	switch {
	case o.Kind == schema.KindOwner && !isPublic && o.Key.Class != schema.KindDatabase:
		return s.Present.Find(o.Whole.Key) != nil
	case twin != nil && o.Grant != nil:
		return diff.SameGrant(o, twin, s.OldestMajor)
	case twin != nil && (o.Kind == schema.KindOwner || (isPublic && o.Whole != nil)):
		return sqltext.Same(o.SQL, twin.SQL)
	}
	return twin != nil
}

// unwanted finds the objects that the user has excluded or the rows would break, and what needs them.
// What holds rows is created all the same: the target may have what it needs already.
func (s *Scope) unwanted(model *schema.Model, exclusions schema.Exclusions) map[*schema.Object]bool {
	unwanted := map[*schema.Object]bool{}
	for _, o := range model.Objects {
		needsUnwanted := slices.ContainsFunc(o.Needs, func(needed *schema.Object) bool { return unwanted[needed] })
		if !o.HoldsData() && (needsUnwanted || exclusions.Excludes(o) || s.breaks(o)) {
			unwanted[o] = true
		}
	}
	return unwanted
}
