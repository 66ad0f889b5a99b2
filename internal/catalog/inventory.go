package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// InventoryRequest says what the user asked for.
type InventoryRequest struct {
	Include, Exclude []string
	Filter           Filter
	// Schemas, if set, narrows the inventory to one schema, and pairs that with another on the target.
	Schemas SchemaPair
	// Publication is the user's own, or "" when pgratchet is to make one.
	Publication string
	// CreateSchema says that what the target lacks will be created.
	CreateSchema bool
	// Within, unless nil, narrows the inventory to these tables and sequences of the source, the sequences tied
	// to these tables, the tables tied to these sequences, and the ancestors of all those tables.
	// The same of them are chosen as in a full inventory, but no pattern is reported as unmatched.
	Within []uint32
	// ByPartition holds the tables whose partitions are replicated one by one already, and stay so however they are hashed.
	ByPartition map[uint32]bool
}

// Inventory is both databases' relations, and the part of the source's that is replicated.
type Inventory struct {
	Selection Selection
	Tables    []*SentTable
	Sequences []*Sequence
	// Unlogged tables are selected, but cannot be streamed.
	Unlogged []*Table
	// Partitioned tables are selected, and have partitions that are replicated one by one, or none yet.
	Partitioned []*Table
	// Rehashed holds the source's tables that are partitioned by a hash which may differ on the target.
	Rehashed map[uint32]bool
	// Narrowings are those of the source's tables.
	Narrowings map[uint32]Narrowing

	SourceTables    map[uint32]*Table
	SourceSequences []*Sequence
	TargetTables    map[pg.Name]*Table
	TargetSequences map[pg.Name]*Sequence
}

// TakeInventory reads both catalogs and applies the request.
func TakeInventory(ctx context.Context, source, target *pgx.Conn, request InventoryRequest) (*Inventory, error) {
	if request.Within != nil {
		return takePart(ctx, source, target, request)
	}
	onSource, err := allRelations(ctx, source)
	if err != nil {
		return nil, err
	}
	onTarget, err := allRelations(ctx, target)
	if err != nil {
		return nil, err
	}
	selection, err := NewSelection(request.Include, request.Exclude, append(onSource.tableNames(), onSource.sequenceNames()...))
	if err != nil {
		return nil, err
	}
	selection.schema = request.Schemas.Source
	return choose(ctx, source, target, request, selection, onSource, onTarget)
}

// relations are tables and sequences of one database.
type relations struct {
	tables    []*Table
	sequences []*Sequence
}

func allRelations(ctx context.Context, db pg.Querier) (relations, error) {
	tables, err := Tables(ctx, db)
	if err != nil {
		return relations{}, err
	}
	sequences, err := Sequences(ctx, db)
	return relations{tables, sequences}, err
}

func (r relations) tableNames() (names []pg.Name) {
	for _, table := range r.tables {
		names = append(names, table.Name)
	}
	return names
}

func (r relations) sequenceNames() (names []pg.Name) {
	for _, sequence := range r.sequences {
		names = append(names, sequence.Name)
	}
	return names
}

func choose(ctx context.Context, source, target *pgx.Conn, request InventoryRequest, selection Selection, onSource, onTarget relations) (*Inventory, error) {
	inventory := &Inventory{
		Selection: selection, SourceTables: ByOID(onSource.tables), SourceSequences: onSource.sequences,
		TargetTables:    bySourceNames(request.Schemas, ByName(onTarget.tables)),
		TargetSequences: bySourceNames(request.Schemas, SequencesByName(onTarget.sequences)),
	}
	var (
		members []Member
		err     error
	)
	if inventory.Rehashed, err = findRehashed(ctx, source, target, onSource.tables, onTarget.tables); err != nil {
		return nil, err
	}
	if inventory.Narrowings, err = request.Filter.Resolve(ctx, source, oidsOf(onSource.tables)); err != nil {
		return nil, err
	}
	if request.Publication == "" {
		members = inventory.ownMembers(onSource.tables, request)
	} else {
		members, err = Members(ctx, source, []string{request.Publication}, oidsOf(onSource.tables))
	}
	if err != nil {
		return nil, err
	}
	inventory.chooseTables(onSource.tables, members, pg.Major(source))
	if err := inventory.chooseUnsent(ctx, source, onSource.tables, request); err != nil {
		return nil, err
	}
	inventory.chooseSequences(request)
	return inventory, nil
}

// Selects reports whether the patterns take in a source table, by its name or an ancestor's.
func (i *Inventory) Selects(table *Table) bool {
	return i.Selection.Selects(i.NamesOf(table)...)
}

// OnlyOnTarget returns the target's tables that the source does not have, by name.
func (i *Inventory) OnlyOnTarget() (tables []*Table) {
	onSource := ByName(slices.Collect(maps.Values(i.SourceTables)))
	for _, name := range slices.SortedFunc(maps.Keys(i.TargetTables), pg.Name.Compare) {
		if onSource[name] == nil {
			tables = append(tables, i.TargetTables[name])
		}
	}
	return tables
}

// ColumnsOnlyOnSource names those that a source table's namesake on the target lacks, if there is one.
func (i *Inventory) ColumnsOnlyOnSource(table *Table) (names []string) {
	target := i.TargetTables[table.Name]
	for _, column := range table.Columns {
		if target != nil && target.Column(column.Name) == nil {
			names = append(names, column.Name)
		}
	}
	return names
}

// NamesOf returns a source table's name, and those of its ancestors.
func (i *Inventory) NamesOf(table *Table) []pg.Name {
	names := []pg.Name{table.Name}
	for _, oid := range table.Ancestors {
		if ancestor := i.SourceTables[oid]; ancestor != nil {
			names = append(names, ancestor.Name)
		}
	}
	return names
}

// ownMembers lists what pgratchet's own publication would hold. Partitions are published one by
// one, since through their root the truncation of one is not sent, unless the target has
// only the root, or may hash its rows differently.
func (i *Inventory) ownMembers(tables []*Table, request InventoryRequest) []Member {
	viaRoot := map[uint32]bool{}
	for _, table := range tables {
		if len(table.Ancestors) == 0 || table.Partitioned || i.TargetTables[table.Name] != nil || !i.Selects(table) {
			continue
		}
		if root := i.SourceTables[table.Ancestors[len(table.Ancestors)-1]]; root != nil && i.Selects(root) {
			onTarget := i.TargetTables[root.Name]
			viaRoot[root.OID] = onTarget != nil && (!request.CreateSchema || !onTarget.Partitioned)
		}
	}
	for _, oid := range i.rehashedRoots(request) {
		viaRoot[oid] = true
	}
	var members []Member
	for _, table := range tables {
		topmost := !slices.ContainsFunc(table.Ancestors, func(oid uint32) bool { return viaRoot[oid] })
		switch {
		case table.Unlogged && !table.Partitioned && i.Selects(table):
			i.Unlogged = append(i.Unlogged, table)
		case topmost && (!table.Partitioned || viaRoot[table.OID]):
			members = append(members, Member{OID: table.OID, Edits: true, Everything: true})
		}
	}
	return members
}

func (i *Inventory) chooseTables(tables []*Table, members []Member, major int) {
	keyless := findKeyless(tables, major)
	for _, member := range members {
		if table := i.SourceTables[member.OID]; table != nil && i.Selects(table) {
			described := describe(table, member, major).narrow(i.Narrowings[table.OID])
			described.Keyless = keyless[table.OID]
			i.Tables = append(i.Tables, described)
		}
	}
	slices.SortFunc(i.Tables, func(a, b *SentTable) int { return a.Name.Compare(b.Name) })
}

// chooseSequences takes those that a replicated table draws on, those asked for by name, and
// those tied to no table. One that serves only tables left out is left out with them.
func (i *Inventory) chooseSequences(request InventoryRequest) {
	replicated := map[uint32]bool{}
	for _, table := range i.Tables {
		replicated[table.OID] = true
	}
	for _, table := range slices.Concat(i.Unlogged, i.Partitioned) {
		replicated[table.OID] = true
	}
	for oid, table := range i.SourceTables {
		if root := i.RehashedAbove(table); root != nil && replicated[root.OID] && i.Selects(table) && (request.CreateSchema || i.TargetTables[table.Name] != nil) {
			replicated[oid] = true
		}
	}
	for _, sequence := range i.SourceSequences {
		// A wildcard does not bring back the sequence of a table that is excluded.
		orphaned := len(sequence.Tables) > 0 && !slices.ContainsFunc(sequence.Tables, func(oid uint32) bool {
			return i.SourceTables[oid] == nil || !i.Selection.Excludes(i.NamesOf(i.SourceTables[oid])...)
		})
		wanted := (i.Selection.Names(sequence.Name) && !orphaned) || slices.ContainsFunc(sequence.Tables, func(oid uint32) bool { return replicated[oid] })
		if len(sequence.Tables) == 0 && i.Selection.Selects(sequence.Name) {
			// A publication says nothing of sequences, so the target's schema decides.
			wanted = wanted || request.Publication == "" || request.CreateSchema || i.TargetSequences[sequence.Name] != nil
		}
		if wanted && !i.Selection.Excludes(sequence.Name) {
			i.Sequences = append(i.Sequences, sequence)
		}
	}
}

// HasLargeObjects reports whether a database has any.
func HasLargeObjects(ctx context.Context, db pg.Querier) (present bool, err error) {
	err = db.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_catalog.pg_largeobject_metadata)").Scan(&present)
	return present, err
}
