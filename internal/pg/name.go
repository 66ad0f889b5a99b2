package pg

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/sqltext"
)

// FirstUserOID is above the OID of everything built in.
const FirstUserOID = 16384

// Name is a schema-qualified table or sequence.
type Name struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
}

// Quoted returns the name for use in SQL.
func (n Name) Quoted() string { return Ident(n.Schema) + "." + Ident(n.Name) }

// String returns the name for people, quoted only where it would be ambiguous.
func (n Name) String() string { return Display(n.Schema) + "." + Display(n.Name) }

// Compare orders by schema, then by name.
func (n Name) Compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Schema, other.Schema), cmp.Compare(n.Name, other.Name))
}

var plainIdentifier = regexp.MustCompile(`^[a-z_][a-z0-9_$]*$`)

// Display quotes an identifier for a message if it needs it, and keeps it on one line. SQL uses Ident.
func Display(identifier string) string {
	switch {
	case plainIdentifier.MatchString(identifier):
		return identifier
	case strings.ContainsAny(identifier, "\r\n"):
		return sqltext.Escaped(Ident(identifier))
	}
	return Ident(identifier)
}

// Ident quotes an identifier.
func Ident(identifier string) string {
	return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"`
}

// Idents quotes identifiers and joins them with commas.
func Idents(identifiers []string) string { return List(identifiers, Ident) }

// Literal quotes a string. On the target, one with a backslash has to go through Script.
func Literal(text string) string {
	return `'` + strings.ReplaceAll(text, `'`, `''`) + `'`
}

// List renders each item and joins them with commas.
func List[T any](items []T, render func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = render(item)
	}
	return strings.Join(parts, ", ")
}

// And returns the SQL condition that all of some hold. An empty one is none, and so is the result of no others.
func And(conditions ...string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(condition string) bool { return condition == "" })
	if len(conditions) == 0 {
		return ""
	}
	return "(" + strings.Join(conditions, ") AND (") + ")"
}

// Where is And as a clause.
func Where(conditions ...string) string {
	if all := And(conditions...); all != "" {
		return " WHERE " + all
	}
	return ""
}

// Some names the first few of a long list, in order.
func Some(names []string) string {
	const shown = 10
	list := strings.Join(slices.Sorted(slices.Values(names))[:min(len(names), shown)], ", ")
	if len(names) > shown {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return list
}
