package drift

import (
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/diff"
)

// missingEmptyTables finds the partitioned tables with no partition that the target lacks. No comparison of rows would.
func missingEmptyTables(sides diff.Sides) (found []*diff.Difference) {
	isPartition := func(o *schema.Object) bool { return o.Kind == schema.KindTableAttach }
	for _, o := range sides.Source.Objects {
		table := o.Whole
		if o.Kind != schema.KindPartitioning || sides.Scope.Omitted[table.Address] || sides.Target.Find(table.Key) != nil {
			continue
		}
		if !slices.ContainsFunc(sides.Source.Dependents(table), isPartition) {
			found = append(found, &diff.Difference{Outcome: diff.Missing, Source: table, Key: table.Key, Drift: true, Script: tableScript(sides.Source, table)})
		}
	}
	return found
}

// tableScript makes a table with its parts.
func tableScript(source *schema.Model, table *schema.Object) string {
	statements := []string{table.Entry.SQL, table.Entry.OwnerSQL()}
	for _, entry := range source.Entries {
		if entry.Relation == table.Entry {
			statements = append(statements, entry.SQL)
		}
	}
	return strings.TrimSpace(strings.Join(statements, " "))
}
