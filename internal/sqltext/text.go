package sqltext

import (
	"slices"
	"strings"
	"unicode"
)

// Text is a run of tokens. Where a method takes a phrase, that is tokens with a space between each two,
// and is looked for only outside brackets.
type Text struct {
	sql    string
	tokens []token
}

// String returns the text as it was printed, from its first token to its last.
func (t Text) String() string {
	if t.Empty() {
		return ""
	}
	return t.sql[t.tokens[0].start:t.tokens[len(t.tokens)-1].end]
}

// Empty reports whether it has no token.
func (t Text) Empty() bool { return len(t.tokens) == 0 }

// Len counts its tokens.
func (t Text) Len() int { return len(t.tokens) }

// Token returns one token as it was printed, or "" beyond either end.
func (t Text) Token(i int) string {
	if i < 0 || i >= len(t.tokens) {
		return ""
	}
	return t.sql[t.tokens[i].start:t.tokens[i].end]
}

// Folded returns the name that a token stands for when a person has written it: lower case, unless it is quoted.
func (t Text) Folded(i int) string {
	token := t.Token(i)
	if name := Unquote(token); name != token {
		return name
	}
	return strings.Map(func(char rune) rune {
		if char > unicode.MaxASCII {
			return char
		}
		return unicode.ToLower(char)
	}, token)
}

// Tokens returns them all.
func (t Text) Tokens() []string {
	all := make([]string, t.Len())
	for i := range all {
		all[i] = t.Token(i)
	}
	return all
}

// Slice returns the tokens from one index up to another, as far as there are any.
func (t Text) Slice(from, to int) Text {
	to = max(0, min(to, t.Len()))
	return Text{t.sql, t.tokens[min(from, to):to]}
}

// From returns the tokens from an index on.
func (t Text) From(i int) Text { return t.Slice(i, t.Len()) }

func (t Text) hasAt(i int, words []string) bool {
	for offset, word := range words {
		if t.Token(i+offset) != word {
			return false
		}
	}
	return t.tokens[i].depth == t.tokens[0].depth
}

// Cut slices the text around the first place that has the phrase. Without one it returns t, nothing and false.
func (t Text) Cut(phrase string) (before, after Text, found bool) {
	words := strings.Fields(phrase)
	for i := range t.tokens {
		if t.hasAt(i, words) {
			return t.Slice(0, i), t.From(i + len(words)), true
		}
	}
	return t, Text{}, false
}

// CutLast is Cut at the last such place.
func (t Text) CutLast(phrase string) (before, after Text, found bool) {
	words := strings.Fields(phrase)
	for i := t.Len() - 1; i >= 0; i-- {
		if t.hasAt(i, words) {
			return t.Slice(0, i), t.From(i + len(words)), true
		}
	}
	return t, Text{}, false
}

// CutPrefix returns the text without the phrase, if it starts with it.
func (t Text) CutPrefix(phrase string) (Text, bool) {
	words := strings.Fields(phrase)
	if !t.hasAt(0, words) {
		return t, false
	}
	return t.From(len(words)), true
}

// CutSuffix returns the text without the phrase, if it ends with it.
func (t Text) CutSuffix(phrase string) (Text, bool) {
	words := strings.Fields(phrase)
	start := t.Len() - len(words)
	if !t.hasAt(start, words) {
		return t, false
	}
	return t.Slice(0, start), true
}

// Starts reports whether the text starts with the phrase.
func (t Text) Starts(phrase string) bool { return t.hasAt(0, strings.Fields(phrase)) }

// Has reports whether the text has the phrase.
func (t Text) Has(phrase string) bool {
	_, _, found := t.Cut(phrase)
	return found
}

// Split returns the pieces between separators, less the empty ones.
func (t Text) Split(separator string) (pieces []Text) {
	for !t.Empty() {
		var piece Text
		piece, t, _ = t.Cut(separator)
		if !piece.Empty() {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

// CutName slices off the name that the text starts with, with its schema or table.
func (t Text) CutName() (name, after Text) {
	end := 1
	for t.Token(end) == "." {
		end += 2
	}
	return t.Slice(0, end), t.From(end)
}

// CutBrackets slices the text around its first pair of round brackets.
func (t Text) CutBrackets() (before, inside, after Text, found bool) {
	before, _, found = t.Cut("(")
	if !found {
		return t, Text{}, Text{}, false
	}
	through, after, _ := t.From(before.Len()).Cut(")")
	return before, through.From(1), after, true
}

// Names reports whether the text spells a name anywhere, in brackets or not.
func (t Text) Names(name string) bool {
	for i := range t.tokens {
		if Unquote(t.Token(i)) == name {
			return true
		}
	}
	return false
}

// IsExpression reports whether the text can be put in brackets and stay inside them.
func (t Text) IsExpression() bool {
	closed := Lex("(" + t.String() + ")")
	last := closed.Len() - 1
	escapes := slices.ContainsFunc(closed.tokens[1:max(1, last)], func(inner token) bool { return inner.depth < 1 })
	return !t.Empty() && !escapes && closed.Token(last) == ")" && closed.tokens[last].depth == 0 && !slices.Contains(t.Tokens(), ";")
}

// Replace returns the text with something else in the place of a slice of it, which must not be empty.
func (t Text) Replace(slice Text, with string) string {
	whole := t.String()
	offset := t.tokens[0].start
	return whole[:slice.tokens[0].start-offset] + with + whole[slice.tokens[slice.Len()-1].end-offset:]
}

// Same reports whether two texts differ only in white space, and in quotes around names. A word that one version
// prints bare may be a keyword in the next.
func Same(a, b string) bool {
	return slices.EqualFunc(Lex(a).Tokens(), Lex(b).Tokens(), func(one, other string) bool {
		return one == other || (Unquote(one) == Unquote(other) && one == strings.ToLower(one))
	})
}
