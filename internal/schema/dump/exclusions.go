package dump

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// termsPerPattern keeps a pattern simple enough for the server's regular expressions.
const termsPerPattern = 100

// exclusions returns the arguments with which pg_dump leaves out all relations but some.
//
// --table would be shorter, but loses statistics objects and places in publications, and takes a second run for all that is no relation.
// Each pattern costs pg_dump a query, so relations are excluded by the beginnings of their names.
func (s *survey) exclusions(piece map[uint32]bool) (arguments []string) {
	kept, leftOut := map[string][]string{}, map[string][]string{}
	for oid, r := range s.relations {
		switch {
		case piece[oid]:
			kept[r.name.Schema] = append(kept[r.name.Schema], r.name.Name)
		case r.users:
			leftOut[r.name.Schema] = append(leftOut[r.name.Schema], r.name.Name)
		}
	}
	var wholeSchemas []string
	schemasByNames := map[string][]string{}
	for schema, names := range leftOut {
		if kept[schema] == nil {
			wholeSchemas = append(wholeSchemas, schema)
			continue
		}
		for _, pattern := range patterns(termsFor(names, kept[schema])) {
			schemasByNames[pattern] = append(schemasByNames[pattern], pg.Ident(schema))
		}
	}
	// The grants on built-in relations belong to the non-relations.
	schemasByNames["*"] = termsFor(wholeSchemas, slices.AppendSeq([]string{"pg_catalog"}, maps.Keys(kept)))
	for names, schemas := range schemasByNames {
		for _, pattern := range patterns(schemas) {
			arguments = append(arguments, "--exclude-table="+pattern+"."+names)
		}
	}
	return arguments
}

func patterns(terms []string) (patterns []string) {
	for some := range slices.Chunk(terms, termsPerPattern) {
		patterns = append(patterns, "("+strings.Join(some, "|")+")")
	}
	return patterns
}

// termsFor returns few patterns that together match all of some names, and none of others.
func termsFor(names, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	terms := map[string]bool{}
	for _, name := range names {
		terms[termFor(name, others)] = true
	}
	return slices.Sorted(maps.Keys(terms))
}

func termFor(name string, sortedOthers []string) string {
	for length := 1; length <= len(name); length++ {
		// Whatever the encoding, a character ends where ASCII begins or ends.
		if length < len(name) && name[length-1] >= utf8.RuneSelf && name[length] >= utf8.RuneSelf {
			continue
		}
		at, _ := slices.BinarySearch(sortedOthers, name[:length])
		if at == len(sortedOthers) || !strings.HasPrefix(sortedOthers[at], name[:length]) {
			return pg.Ident(name[:length]) + "*"
		}
	}
	return pg.Ident(name)
}
