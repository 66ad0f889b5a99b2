package schema

import (
	"errors"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Exclusions are the objects that the user has left out of the copy and the proof.
type Exclusions []exclusion

type exclusion struct {
	kind    string
	pattern catalog.Pattern
}

// kindGroups are the words that stand for other kinds, besides any of that very name.
var kindGroups = map[string][]string{
	"CONSTRAINT":         {KindCheck, KindForeignKey},
	"FOREIGN KEY":        {KindForeignKey},
	"CHECK":              {KindCheck},
	"FUNCTION":           {"PROCEDURE", "AGGREGATE"},
	"TYPE":               {KindDomain},
	"GRANT":              {KindGrant},
	"DEFAULT PRIVILEGES": {KindDefaultGrant},
	"PUBLICATION":        {KindPublishedTable, KindPublishedSchema},
}

// knownKinds guard against a slip of the pen. "*" reaches a kind that is newer than this list.
var knownKinds = strings.Split("*,ACCESS METHOD,ACL,AGGREGATE,CAST,CHECK CONSTRAINT,COLLATION,COMMENT,CONVERSION,DEFAULT,DEFAULT ACL,"+
	"DOMAIN,EVENT TRIGGER,EXTENSION,EXTENSION MEMBER,FK CONSTRAINT,FOREIGN DATA WRAPPER,FOREIGN TABLE,INDEX,MATERIALIZED VIEW,NOT NULL,OPERATOR,"+
	"OPERATOR CLASS,OPERATOR FAMILY,OPTION,OWNER,POLICY,PROCEDURAL LANGUAGE,PROCEDURE,REPLICA IDENTITY,ROW SECURITY,RULE,SCHEMA,SECURITY LABEL,SERVER,STATISTICS,"+
	"TEXT SEARCH CONFIGURATION,TEXT SEARCH DICTIONARY,TEXT SEARCH PARSER,TEXT SEARCH TEMPLATE,TRANSFORM,TRIGGER,USER MAPPING,VIEW", ",")

// ParseExclusions reads texts of the form "KIND PATTERN".
func ParseExclusions(texts []string) (Exclusions, error) {
	var (
		all  Exclusions
		errs []error
	)
	for _, text := range texts {
		one, err := parseExclusion(text)
		all, errs = append(all, one), append(errs, err)
	}
	return all, errors.Join(errs...)
}

func parseExclusion(text string) (exclusion, error) {
	var kind, pattern, words string
	for rest, more := strings.TrimSpace(text), true; more; {
		var word string
		word, rest, more = strings.Cut(strings.TrimSpace(rest), " ")
		words = strings.TrimSpace(words + " " + strings.ToUpper(word))
		// The longest kind that leaves a pattern.
		if more && (kindGroups[words] != nil || slices.Contains(knownKinds, words)) {
			kind, pattern = words, rest
		}
	}
	if kind != "" {
		parsed, err := catalog.ParsePattern(pattern)
		return exclusion{kind, parsed}, err
	}
	refusal := &problem.Problem{
		Object: "--exclude-object " + pg.Literal(text), Cause: "is not a kind of object followed by a pattern",
		Fix: "write it as in 'index *', 'extension google_*' or 'event trigger audit'; the kinds are: " + strings.ToLower(strings.Join(knownKinds, ", ")),
	}
	if strings.HasPrefix(words, "TABLE ") || strings.HasPrefix(words, "SEQUENCE ") {
		refusal.Fix = "leave out tables and sequences with --exclude"
	}
	return exclusion{}, refusal
}

// Names reports whether an object of some kind and name is excluded. A name without a schema has "".
func (x Exclusions) Names(kind string, name pg.Name) bool {
	return slices.ContainsFunc(x, func(one exclusion) bool {
		ofKind := one.kind == "*" || one.kind == kind || slices.Contains(kindGroups[one.kind], kind)
		return ofKind && one.pattern.Matches(name)
	})
}

// Excludes reports whether the user named the object, or its schema. Whatever needs it is for the caller to find.
// Nothing that holds rows is excluded so. A part answers to its own name and to TABLE.NAME, and a facet to its subject's.
func (x Exclusions) Excludes(o *Object) bool {
	if len(x) == 0 || o.HoldsData() {
		return false
	}
	if o.Whole == nil && x.Names(KindSchema, pg.Name{Name: o.Key.Schema}) && o.Key.Schema != "" {
		return true
	}
	// A function answers to its name without the arguments.
	bare, _, _ := strings.Cut(o.Key.Name, "(")
	names := []pg.Name{{Schema: o.Key.Schema, Name: o.Key.Name}, {Schema: o.Key.Schema, Name: bare}}
	if own := o.Key.Column + o.Key.PartName(); own != "" {
		names = []pg.Name{{Schema: o.Key.Schema, Name: own}, {Schema: o.Key.Name, Name: own}}
	}
	return slices.ContainsFunc(names, func(name pg.Name) bool { return x.Names(o.Kind, name) })
}
