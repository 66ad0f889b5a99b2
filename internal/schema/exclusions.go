package schema

import (
	"cmp"
	"errors"
	"regexp"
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
var knownKinds = strings.Split("*,ACCESS METHOD,ACL,AGGREGATE,CAST,CHECK CONSTRAINT,COLLATION,COMMENT,CONVERSION,DATABASE,DEFAULT,DEFAULT ACL,"+
	"DOMAIN,EVENT TRIGGER,EXTENSION,EXTENSION MEMBER,FK CONSTRAINT,FOREIGN DATA WRAPPER,FOREIGN TABLE,INDEX,LARGE OBJECT,MATERIALIZED VIEW,NOT NULL,OPERATOR,"+
	"OPERATOR CLASS,OPERATOR FAMILY,OPTION,OWNER,POLICY,PROCEDURAL LANGUAGE,PROCEDURE,REPLICA IDENTITY,ROLE,ROW SECURITY,RULE,SCHEMA,SECURITY LABEL,SERVER,"+
	"SETTING,STATISTICS,TEXT SEARCH CONFIGURATION,TEXT SEARCH DICTIONARY,TEXT SEARCH PARSER,TEXT SEARCH TEMPLATE,TRANSFORM,TRIGGER,USER MAPPING,VIEW", ",")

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

// Role reports whether the user has left a role out, and with it its ownerships, grants and settings.
func (x Exclusions) Role(name string) bool {
	return slices.ContainsFunc(x, func(one exclusion) bool { return one.kind == "ROLE" && one.pattern.Matches(pg.Name{Name: name}) })
}

// Excludes reports whether the user named the object, its schema or its role. Whatever needs it is for the caller to find.
// Nothing that holds rows is excluded so, and no policy for the sake of one of its roles.
func (x Exclusions) Excludes(o *Object) bool {
	if len(x) == 0 || o.HoldsData() {
		return false
	}
	if o.Whole == nil && x.Names(KindSchema, pg.Name{Name: o.Key.Schema}) && o.Key.Schema != "" {
		return true
	}
	if o.Kind != KindPolicy && slices.ContainsFunc(o.Roles(), x.Role) {
		return true
	}
	return slices.ContainsFunc(namesOf(o), func(name pg.Name) bool { return x.Names(o.Kind, name) })
}

// namesOf returns what an object answers to, the most telling first. A part answers to TABLE.NAME and to its own name, and a facet to its subject's.
func namesOf(o *Object) []pg.Name {
	own := o.Key.Column + o.Key.PartName()
	switch {
	case o.Setting != nil:
		prefix, name, _ := strings.Cut(o.Setting.Name, ".")
		if name == "" {
			prefix, name = "", prefix
		}
		return []pg.Name{{Schema: prefix, Name: name}}
	case o.Key.Class == KindDatabase:
		return []pg.Name{{Name: "database"}}
	case o.Kind == KindDefaultGrant && o.Grant != nil:
		return []pg.Name{{Schema: o.Grant.For, Name: o.Grant.Grantee}, {Schema: o.Key.Schema, Name: o.Key.Name}}
	case own != "":
		return []pg.Name{{Schema: o.Key.Name, Name: own}, {Schema: o.Key.Schema, Name: own}}
	}
	// A function also answers to its name without the arguments.
	bare, _, _ := strings.Cut(o.Key.Name, "(")
	return []pg.Name{{Schema: o.Key.Schema, Name: o.Key.Name}, {Schema: o.Key.Schema, Name: cmp.Or(bare, o.Key.Name)}}
}

var plainPattern = regexp.MustCompile(`^\w+$`)

// ExclusionOf returns the text that leaves an object out, or "" if none does.
func ExclusionOf(o *Object) string {
	kind := strings.ToLower(o.Kind)
	switch o.Kind {
	case KindGrant:
		kind = "grant"
	case KindDefaultGrant:
		kind = "default privileges"
	}
	for _, kind := range []string{kind, "*"} {
		text := kind + " " + PatternFor(namesOf(o)[0])
		if parsed, err := ParseExclusions([]string{text}); err == nil && parsed.Excludes(o) && (kind != "*" || o.Whole == nil) {
			return text
		}
	}
	return ""
}

// PatternFor returns the pattern that matches a name.
func PatternFor(name pg.Name) string {
	part := func(text string) string {
		if plainPattern.MatchString(text) {
			return text
		}
		return pg.Ident(text)
	}
	if name.Schema == "" {
		return part(name.Name)
	}
	return part(name.Schema) + "." + part(name.Name)
}
