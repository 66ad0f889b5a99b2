package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/sqltext"
)

// Within returns the part of a dump that is in one schema, without the schema itself and what is said of it elsewhere.
func (d *Dump) Within(name string) *Dump {
	entries := slices.DeleteFunc(slices.Clone(d.Entries), func(e *Entry) bool {
		return e.Schema != name || slices.Contains([]string{KindDefaultGrant, KindPublishedTable, KindPublishedSchema, KindExtension}, e.Kind)
	})
	return &Dump{Major: d.Major, NoPublic: true, Entries: entries, Unread: d.Unread}
}

// qualifiedName is not limited to SQL proper: a function's body and a regclass literal have such names too.
var qualifiedName = regexp.MustCompile(`("(?:[^"]|"")+"|[\w$[:^ascii:]]+)\.("(?:[^"]|"")+"|[\w$[:^ascii:]]+)`)

// closingQuote ends a function's body, with no space after its last name.
var closingQuote = regexp.MustCompile(`\$\w*\$$`)

// MoveTo rewrites a dump of one schema as if its objects were in another, whose name is given as the server prints it.
func (d *Dump) MoveTo(printed string) {
	own := map[string]bool{}
	for _, e := range d.Entries {
		bare, _, _ := strings.Cut(e.Tag, "(")
		own[e.Tag], own[bare] = true, true
	}
	for _, e := range d.Entries {
		move := func(text string) string {
			return qualifiedName.ReplaceAllStringFunc(text, func(found string) string {
				parts := qualifiedName.FindStringSubmatch(found)
				// An alias, such as a trigger's old, may be spelt like the schema.
				if sqltext.Unquote(parts[1]) != e.Schema || !own[sqltext.Unquote(closingQuote.ReplaceAllString(parts[2], ""))] {
					return found
				}
				return printed + "." + parts[2]
			})
		}
		e.SQL, e.Drop, e.Tag = move(e.SQL), move(e.Drop), move(e.Tag)
		e.Schema = sqltext.Unquote(printed)
	}
}
