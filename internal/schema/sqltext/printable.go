package sqltext

import (
	"strings"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Printable returns SQL that means the same after it has been shown and copied, which a carriage return does not
// survive. A name's line breaks are escaped, so that no line of the script starts inside a name.
func Printable(sql string) string {
	if !strings.ContainsAny(sql, "\r\n") {
		return sql
	}
	var printable strings.Builder
	for sql != "" {
		length, _ := measure(sql)
		token := sql[:length]
		if (token[0] == '"' && strings.ContainsAny(token, "\r\n")) || (token[0] == '\'' && strings.Contains(token, "\r")) {
			token = pg.Escaped(token)
		}
		printable.WriteString(token)
		sql = sql[length:]
	}
	return printable.String()
}
