package dump

import (
	"regexp"
	"strings"
)

const identifier = `(?:"(?:[^"]|"")*"|[^\s",.()]+)`

var (
	createTable  = regexp.MustCompile(`(?m)^CREATE (?:UNLOGGED )?TABLE (` + identifier + `\.` + identifier + `) \(`)
	tableNotNull = regexp.MustCompile(`([(,])\n    (?:CONSTRAINT ` + identifier + ` )?NOT NULL (` + identifier + `)(?: NO INHERIT)?(,?)\n`)
)

// before18 rewrites the table constraint with which PostgreSQL 18 makes an inherited column NOT NULL.
func before18(sql string) string {
	table := createTable.FindStringSubmatch(sql)
	if table == nil {
		return sql
	}
	for {
		found := tableNotNull.FindStringSubmatch(sql)
		if found == nil {
			return sql
		}
		separator := found[1]
		if last := found[3] == ""; last && separator == "," {
			separator = ""
		}
		sql = strings.Replace(sql, found[0], separator+"\n", 1) + "\nALTER TABLE ONLY " + table[1] + " ALTER COLUMN " + found[2] + " SET NOT NULL;"
	}
}

var (
	unloggedSequence    = regexp.MustCompile(`^CREATE UNLOGGED SEQUENCE `)
	identityPersistence = regexp.MustCompile(`(\n    SEQUENCE NAME ` + identifier + `\.` + identifier + `)\n    (?:UN)?LOGGED\n`)
)

// before15 makes a sequence an ordinary one, since PostgreSQL 14 has no unlogged ones.
func before15(sql string) string {
	return identityPersistence.ReplaceAllString(unloggedSequence.ReplaceAllString(sql, "CREATE SEQUENCE "), "$1\n")
}
