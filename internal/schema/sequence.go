package schema

import (
	"strings"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// IsIdentity reports whether a sequence's entry is that of an identity column.
func IsIdentity(e *Entry) bool { return strings.HasPrefix(e.SQL, "ALTER ") }

// RewindSQL returns what takes a sequence that its entry has just made to its very first value, or "" if it starts there.
// The source's may stand before its START, and the target's only ever moves forward.
func (e *Entry) RewindSQL() string {
	options := strings.Join(strings.Fields(e.SQL), " ")
	if e.Kind != KindSequence || strings.Contains(options, "START WITH 1 INCREMENT BY 1 NO MINVALUE") {
		return ""
	}
	name := pg.Literal(pg.Name{Schema: e.Schema, Name: e.Tag}.Quoted())
	return "\nSELECT pg_catalog.setval(seqrelid, CASE WHEN seqincrement > 0 THEN seqmin ELSE seqmax END, false) " +
		"FROM pg_catalog.pg_sequence WHERE seqrelid = " + name + "::pg_catalog.regclass;"
}
