package drift

import (
	"regexp"
	"strings"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Kinds of object, as they are reported and as catalog.sql names them.
const (
	kindSchema     = "schema"
	kindTable      = "table"
	kindColumn     = "column"
	kindSequence   = "sequence"
	kindType       = "type"
	kindView       = "view"
	kindMatView    = "materialized view"
	kindFunction   = "function"
	kindIndex      = "index"
	kindConstraint = "constraint"
)

// address is a place in one side's catalog. Sub is a column's number, or zero.
type address struct {
	Class, OID uint32
	Sub        int32
}

// key names an object alike on both sides.
type key struct{ kind, name string }

// object is a row of catalog.sql. Names are quoted, and statements lack their last semicolon.
type object struct {
	address
	Kind, Name string
	// Relation names the table or view that it is part of.
	Relation string
	// Definition is printed by the server and compared loosely. Verbatim is compared as it is.
	Definition, Verbatim string
	// Shape lists what Replace cannot change, though it can add to the end.
	Shape string
	// State, unless empty, is put right by SetState.
	State, SetState       string
	Create, Replace, Drop string
	// Inherited ones come and go with their parent's. Restricts ones are reported if only the target has them.
	Inherited, Restricts bool

	// Alter and Grant name it in ALTER … OWNER and in GRANT. Column is the column's name, if it is one.
	Alter, Grant, Column string
	Owner                string
	// Grants maps each role to its privileges, with a trailing * where it may pass them on.
	Grants map[string][]string

	needs []*object
	// inUse says that something which is not part of it keeps it from being dropped.
	inUse bool
}

func (o *object) key() key { return key{o.Kind, o.Name} }

func (o *object) replicated() bool {
	return o.Kind == kindTable || o.Kind == kindColumn || o.Kind == kindSequence
}

// prerequisite ones are reported only when something else needs them.
func (o *object) prerequisite() bool { return o.Kind == kindSchema || o.Kind == kindType }

// anonymous ones do the same job under any name.
func (o *object) anonymous() bool {
	return (o.Kind == kindIndex || o.Kind == kindConstraint) && o.Definition != ""
}

var quotedIdentifier = regexp.MustCompile(identifier)

// display drops the quotes that people do not need.
func display(name string) string {
	return quotedIdentifier.ReplaceAllStringFunc(name, func(quoted string) string {
		return pg.Display(strings.ReplaceAll(quoted[1:len(quoted)-1], `""`, `"`))
	})
}
