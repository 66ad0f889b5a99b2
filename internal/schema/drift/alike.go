package drift

import (
	"regexp"
	"slices"
	"strings"
)

const (
	identifier = `"(?:[^"]|"")*"`
	modifier   = `(?:\([0-9, -]+\))?`
	// A cast is one token. Its type is quoted, or one of those that SQL spells in words.
	cast = `::(?:` + identifier + `(?:\.` + identifier + `)?|[a-z]+(?: varying| precision)?)` + modifier +
		`(?: with(?:out)? time zone| (?:year|month|day|hour|minute|second|to)\b)*` + modifier + `(?:\[\])*`
)

var (
	token  = regexp.MustCompile(`'(?:[^']|'')*'|` + identifier + `|` + cast + `|[0-9]+(?:\.[0-9]+)?|\w+|\S`)
	number = regexp.MustCompile(`^'?[0-9]+(?:\.[0-9]+)?'?$`)
	// Parsing adds and moves casts to these types.
	looseCast = regexp.MustCompile(`^::(?:"?(?:text|bpchar|name|unknown)"?|character varying|.*\[\])$`)
)

// alike reports whether two printed definitions may be the same one, read back from a dump or
// printed by another version.
func alike(a, b string, acrossVersions bool) bool {
	return a == b || slices.Equal(essence(a, acrossVersions), essence(b, acrossVersions))
}

// essence returns the tokens of a definition that survive a dump and restore.
func essence(definition string, acrossVersions bool) (kept []string) {
	tokens := token.FindAllString(definition, -1)
	decisive := decisiveParentheses(tokens)
	brackets := 0
	for i := 0; i < len(tokens); i++ {
		text, next := tokens[i], ""
		if i+1 < len(tokens) {
			next = tokens[i+1]
		}
		switch {
		case text == "[":
			brackets++
		case text == "]":
			brackets--
		case text == "(" || text == ")":
			if !decisive[i] {
				continue
			}
		case strings.HasPrefix(text, "::"):
			if brackets > 0 || looseCast.MatchString(text) || (len(kept) > 0 && constant(kept[len(kept)-1])) {
				continue
			}
		case text == "AS" && strings.HasPrefix(next, `"`), acrossVersions && next == ".":
			// Unnamed columns gain an alias, and since version 16 a lone table's columns are not qualified.
			i++
			continue
		case number.MatchString(text):
			text = strings.Trim(text, "'")
		}
		// A word can be a keyword in one version and a name in another.
		if strings.HasPrefix(text, `"`) && text == strings.ToLower(text) {
			text = strings.Trim(text, `"`)
		} else if !strings.ContainsAny(text, `"'`) {
			text = strings.ToLower(text)
		}
		kept = append(kept, text)
	}
	return kept
}

func constant(text string) bool {
	return text == "null" || strings.HasPrefix(text, "'") || number.MatchString(text)
}

// binds ranks the operators whose grouping is compared. Only those of one family are ranked against each other.
var binds = map[string]struct{ family, strength int }{
	"OR": {1, 1}, "AND": {1, 2}, "NOT": {1, 3}, "+": {2, 1}, "-": {2, 1}, "*": {2, 2}, "/": {2, 2}, "%": {2, 2},
}

// decisiveParentheses finds the parentheses that make a weaker operator bind before a stronger one.
// The server puts a pair around every operation, so that operator is right beside them.
func decisiveParentheses(tokens []string) map[int]bool {
	type group struct {
		start    int
		operator string
	}
	var open []group
	decisive := map[int]bool{}
	for i, text := range tokens {
		last := len(open) - 1
		switch {
		case text == "(":
			open = append(open, group{start: i})
		case last < 0:
		case text == ")":
			closed := open[last]
			open = open[:last]
			inner := binds[closed.operator]
			for _, beside := range []int{closed.start - 1, i + 1} {
				if beside >= 0 && beside < len(tokens) && binds[tokens[beside]].family == inner.family && binds[tokens[beside]].strength > inner.strength {
					decisive[closed.start], decisive[i] = true, true
				}
			}
		case open[last].operator == "" && binds[text].family != 0:
			open[last].operator = text
		}
	}
	return decisive
}
