package catalog

import ()

// PublishSQL returns the statements that replace pgratchet's own publications. The second, if
// there is one, takes the inserts of the tables without a replica identity.
func PublishSQL(names []string, tables []*SentTable, major int) string {
	sql := DropPublicationsSQL(names)
	for i, name := range names {
		insertsOnly := i > 0
		var members []*Table
		for _, table := range tables {
			if table.Keyless == insertsOnly {
				members = append(members, table.Table)
			}
		}
		sql += ";" + CreatePublicationSQL(name, members, insertsOnly, major)
	}
	return sql
}
