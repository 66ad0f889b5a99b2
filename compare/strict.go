package compare

import (
	"maps"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// onlyOnTarget is the Problem of a table that a strict comparison finds only there.
const onlyOnTarget = "exists only on the target"

// addSurplus adds the selected tables and sequences that only the target has.
func (c *choice) addSurplus(report *Report) {
	onSource := map[pg.Name]bool{}
	for _, table := range c.SourceTables {
		onSource[table.Name] = true
	}
	for _, sequence := range c.SourceSequences {
		onSource[sequence.Name] = true
	}
	for _, table := range report.Tables {
		onSource[pg.Name(table.Name)] = true
	}
	for name := range c.TargetTables {
		if !onSource[name] && c.Selection.Selects(name) {
			report.Tables = append(report.Tables, Table{Name: Name(c.TargetTables[name].Name), Problem: onlyOnTarget})
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(c.TargetSequences), pg.Name.Compare) {
		// One that serves a table is told of with that.
		if target := c.TargetSequences[name]; !onSource[name] && c.Selection.Selects(name) && len(target.Tables) == 0 {
			report.Sequences = append(report.Sequences, Sequence{Name: Name(target.Name), State: Extra})
		}
	}
}

// surplusColumns names those that only the target's table has, and that are not ignored.
func (c *choice) surplusColumns(source, target *catalog.Table) (names []string) {
	for _, column := range target.Columns {
		if source.Column(column.Name) == nil && !c.ignoredOnTarget[target.OID].Withholds(column.Name) {
			names = append(names, pg.Display(column.Name))
		}
	}
	return names
}
