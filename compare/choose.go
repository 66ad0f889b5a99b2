package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pgratchet/pgratchet/compare/internal/rowdiff"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/rowcopy"
)

// choice is an inventory whose Tables and Sequences are those to compare.
type choice struct {
	*catalog.Inventory
	// strays are partitions that only the target has, in tables that are compared partition by partition.
	strays  []*catalog.Table
	storage rowdiff.Storage
	// ignored and ignoredOnTarget are what the options' filter says of each side's tables.
	ignored, ignoredOnTarget map[uint32]catalog.Narrowing
	strict                   bool
}

// choose reads both catalogs, under the snapshots that are not "", and applies the options.
func (c *comparison) choose(ctx context.Context, sourceSnapshot, targetSnapshot string) (chosen *choice, err error) {
	attempt := func() error {
		if err := c.target.begin(ctx, targetSnapshot); err != nil {
			return err
		}
		if err := c.source.begin(ctx, sourceSnapshot); err != nil {
			return err
		}
		var err error
		chosen, err = c.readChoice(ctx)
		ended := errors.Join(pg.Script(ctx, c.source.conn, "ROLLBACK"), pg.Script(ctx, c.target.conn, "ROLLBACK"))
		return cmp.Or(err, ended)
	}
	// Printing a row filter takes a lock on its table.
	if c.NoWait {
		err = attempt()
	} else {
		err = pg.RetryYielded(ctx, attempt)
	}
	return chosen, err
}

func (c *comparison) takeInventory(ctx context.Context) (*catalog.Inventory, error) {
	if c.Only == nil || !c.NoSchema || len(c.Include)+len(c.Exclude) > 0 || c.SourceSchema != "" {
		request := catalog.InventoryRequest{Include: c.Include, Exclude: c.Exclude, Filter: c.wholeFilter(ctx), Schemas: c.schemas()}
		return catalog.TakeInventory(ctx, c.source.conn, c.target.conn, request)
	}
	// Nothing but the named relations matters, so nothing else is read.
	names := convert(c.Only, func(name Name) pg.Name { return pg.Name(name) })
	sources, err := catalog.UserTablesNamed(ctx, c.source.conn, names)
	if err != nil {
		return nil, err
	}
	targets, err := catalog.UserTablesNamed(ctx, c.target.conn, names)
	if err != nil {
		return nil, err
	}
	inv := &catalog.Inventory{SourceTables: catalog.ByOID(sources), TargetTables: catalog.ByName(targets)}
	for _, table := range sources {
		if !table.Unlogged {
			inv.Tables = append(inv.Tables, catalog.Whole(table, pg.Major(c.source.conn)))
		}
	}
	if len(sources) < len(names) {
		inv.SourceSequences, err = catalog.SequencesNamed(ctx, c.source.conn, names)
	}
	return inv, err
}

func (c *comparison) readChoice(ctx context.Context) (*choice, error) {
	inv, err := c.takeInventory(ctx)
	if err != nil {
		return nil, err
	}
	if unmatched := inv.Selection.Unmatched(slices.Concat(c.Include, notOnTarget(c.Exclude, inv))); len(unmatched) > 0 {
		return nil, invalid(unmatched[0])
	}
	published, err := c.published(ctx, inv)
	if err != nil {
		return nil, err
	}
	chosen := &choice{Inventory: inv, storage: rowdiff.StorageOf(c.target.conn), strict: c.Strict}
	switch {
	case c.Only != nil:
		err = chosen.takeNamed(c.Only, published)
	case len(c.Publications) > 0:
		chosen.Partitioned, chosen.Unlogged = nil, nil
		chosen.takePublished(published)
		chosen.findStrays()
	default:
		chosen.takeUnlogged()
		chosen.findStrays()
	}
	if err != nil {
		return nil, err
	}
	return chosen, c.narrow(ctx, chosen)
}

// notOnTarget drops the patterns that match something there, such as a table which a strict comparison would count.
func notOnTarget(patterns []string, inv *catalog.Inventory) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(inv.TargetTables)), maps.Keys(inv.TargetSequences))
	return slices.DeleteFunc(slices.Clone(patterns), func(text string) bool {
		pattern, err := catalog.ParsePattern(text)
		if err != nil {
			return false
		}
		_, matched := pattern.Among(names)
		return matched
	})
}

func (s side) begin(ctx context.Context, snapshot string) error {
	if snapshot == "" {
		return pg.Script(ctx, s.conn, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	}
	if err := pg.Script(ctx, s.conn, rowdiff.BeginSQL(snapshot)); err != nil {
		return fmt.Errorf("use snapshot %s on %s: %w", snapshot, s.endpoint, err)
	}
	return nil
}

// published describes the publications' tables. A row is sent if any of them sends it.
func (c *comparison) published(ctx context.Context, inv *catalog.Inventory) (map[uint32]*catalog.SentTable, error) {
	all := map[uint32]*catalog.SentTable{}
	for _, name := range c.Publications {
		exists, err := catalog.PublicationExists(ctx, c.source.conn, name)
		if err != nil {
			return nil, err
		}
		if !exists {
			return nil, invalid(&problem.Problem{Object: "publication " + pg.Display(name), Cause: "does not exist on the source", Fix: "correct its name"})
		}
		tables, err := catalog.Published(ctx, c.source.conn, []string{name}, slices.Collect(maps.Keys(inv.SourceTables)))
		if err != nil {
			return nil, err
		}
		for oid, table := range tables {
			switch earlier := all[oid]; {
			case earlier == nil || table.RowFilter == "":
				all[oid] = table
			case earlier.RowFilter != "":
				earlier.RowFilter = "(" + earlier.RowFilter + ") OR (" + table.RowFilter + ")"
			}
		}
	}
	return all, nil
}

func (c *choice) takeNamed(names []Name, published map[uint32]*catalog.SentTable) error {
	tables := catalog.ByName(slices.Collect(maps.Values(c.SourceTables)))
	sequences := catalog.SequencesByName(c.SourceSequences)
	described := map[uint32]*catalog.SentTable{}
	for _, table := range c.Tables {
		described[table.OID] = table
	}
	maps.Copy(described, published)
	c.Tables, c.Sequences = nil, nil
	wanted := convert(names, func(name Name) pg.Name { return pg.Name(name) })
	slices.SortFunc(wanted, pg.Name.Compare)
	for _, name := range slices.Compact(wanted) {
		switch table := tables[name]; {
		case table != nil && described[table.OID] != nil:
			c.Tables = append(c.Tables, described[table.OID])
		case table != nil:
			c.Tables = append(c.Tables, catalog.Stored(table))
		case sequences[name] != nil:
			c.Sequences = append(c.Sequences, sequences[name])
		default:
			return notOnSource(name)
		}
	}
	return nil
}

// notOnSource counts as stale, since a caller may have read the name just before it was dropped or renamed.
func notOnSource(name pg.Name) error {
	missing := &problem.Problem{Object: name.String(), Cause: "is no table or sequence on the source, or belongs to an extension", Fix: "correct the name or leave it out"}
	return invalid(problem.Tag(missing, rowcopy.ErrStale))
}

func (c *choice) takePublished(published map[uint32]*catalog.SentTable) {
	isPublished := func(oid uint32) bool { return published[oid] != nil }
	c.Tables = nil
	for _, table := range published {
		if c.Selects(table.Table) && !slices.ContainsFunc(table.Ancestors, isPublished) {
			c.Tables = append(c.Tables, table)
		}
	}
	// A publication says nothing of sequences: those count that its tables use, that are asked for
	// by name, or that serve no table and exist on the target.
	c.Sequences = slices.DeleteFunc(c.Sequences, func(s *catalog.Sequence) bool {
		free := len(s.Tables) == 0 && c.TargetSequences[s.Name] != nil
		return !free && !c.Selection.Names(s.Name) && !slices.ContainsFunc(s.Tables, isPublished)
	})
}

func (c *choice) takeUnlogged() {
	taken := c.taken()
	for _, table := range c.Carried() {
		if !slices.ContainsFunc(table.Ancestors, func(oid uint32) bool { return taken[oid] }) {
			c.Tables = append(c.Tables, catalog.Stored(table))
		}
	}
}

func (c *choice) taken() map[uint32]bool {
	taken := map[uint32]bool{}
	for _, table := range c.Tables {
		taken[table.OID] = true
	}
	return taken
}

// findStrays looks for partitions whose rows would show in the target's table though no comparison reads them.
func (c *choice) findStrays() {
	taken, onSource := c.taken(), map[pg.Name]bool{}
	// complete says, for a partitioned table, whether each of its partitions is compared by itself.
	complete := map[pg.Name]bool{}
	for _, table := range c.SourceTables {
		onSource[table.Name] = true
		for _, oid := range table.Ancestors {
			if ancestor := c.SourceTables[oid]; ancestor != nil && !table.Partitioned {
				soFar, seen := complete[ancestor.Name]
				complete[ancestor.Name] = taken[table.OID] && (soFar || !seen)
			}
		}
	}
	names := map[uint32]pg.Name{}
	for name, table := range c.TargetTables {
		names[table.OID] = name
	}
	for name, table := range c.TargetTables {
		if table.Partitioned || onSource[name] || c.Selection.Excludes(name) {
			continue
		}
		shared := slices.IndexFunc(table.Ancestors, func(oid uint32) bool { return onSource[names[oid]] })
		if shared >= 0 && complete[names[table.Ancestors[shared]]] {
			c.strays = append(c.strays, table)
		}
	}
}
