package inventory

import (
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/publication"
)

// PublishSQL returns the statements that replace pgratchet's own publications. The second, if
// there is one, takes the inserts of the tables without a replica identity.
func PublishSQL(names []string, tables []*Table, major int) string {
	sql := publication.DropSQL(names)
	for i, name := range names {
		insertsOnly := i > 0
		var members []*catalog.Table
		for _, table := range tables {
			if table.Keyless == insertsOnly {
				members = append(members, table.Table)
			}
		}
		sql += ";" + publication.CreateSQL(name, members, insertsOnly, major)
	}
	return sql
}
