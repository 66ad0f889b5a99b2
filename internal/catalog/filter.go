package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/sqltext"
)

// Filter says which rows and columns of the selected tables stay behind. The zero value leaves none.
type Filter struct {
	// Where holds texts of the form "TABLE: CONDITION", and ExcludeColumns of the form "TABLE.COLUMN".
	Where, ExcludeColumns []string
	// Earlier is what those texts have matched before, by table. That holds under any new name, or a rename would let it through.
	Earlier map[uint32]Matches
}

// Matches are the texts of a filter that have matched one table, and each of its columns by number.
type Matches struct {
	Where   []string
	Columns map[int16][]string
	Spelt   map[int16]Spellings
}

// Spellings maps each text of Where that uses a column to the name by which it does.
type Spellings map[string]string

// Empty reports whether it leaves nothing behind.
func (f Filter) Empty() bool { return len(f.Where)+len(f.ExcludeColumns) == 0 }

type filterKey struct{}

// WithFilter gives a comparison a subscription's filter. It travels in the context because package compare's API knows nothing of stored state.
func WithFilter(ctx context.Context, filter Filter) context.Context {
	return context.WithValue(ctx, filterKey{}, filter)
}

// FilterOf returns what WithFilter was given, or the zero value.
func FilterOf(ctx context.Context) Filter {
	filter, _ := ctx.Value(filterKey{}).(Filter)
	return filter
}

// Rules are a filter's texts, parsed.
type Rules struct{ rows, columns []rule }

type rule struct {
	text          string
	table, column Pattern
	condition     string
}

// Parse reads the texts.
func (f Filter) Parse() (rules Rules, _ error) {
	var errs []error
	for _, text := range slices.Compact(slices.Sorted(slices.Values(f.Where))) {
		parsed, err := parseWhere(text)
		rules.rows, errs = append(rules.rows, parsed), append(errs, err)
	}
	for _, text := range slices.Compact(slices.Sorted(slices.Values(f.ExcludeColumns))) {
		parsed, err := parseColumn(text)
		rules.columns, errs = append(rules.columns, parsed), append(errs, err)
	}
	return rules, errors.Join(errs...)
}

func parseWhere(text string) (rule, error) {
	refusal := &problem.Problem{Object: whereTitle(text), Fix: "write it as in 'customer: id < 1000'"}
	colons := outsideQuotes(text, ':')
	if len(colons) == 0 || strings.HasPrefix(text[colons[0]:], "::") {
		refusal.Cause = "has no table and colon before its condition"
		return rule{}, refusal
	}
	condition := sqltext.Lex(text[colons[0]+1:])
	if !condition.IsExpression() {
		refusal.Cause = "must have one condition after the colon, with matching brackets and no semicolon"
		return rule{}, refusal
	}
	table, err := ParsePattern(text[:colons[0]])
	return rule{text: text, table: table, condition: condition.String()}, err
}

func parseColumn(text string) (rule, error) {
	dots := outsideQuotes(text, '.')
	if len(dots) == 0 {
		return rule{}, &problem.Problem{Object: columnTitle(text), Cause: "names no table", Fix: "write it as in customer.email, sales.orders.note or '*.updated_at'"}
	}
	last := dots[len(dots)-1]
	table, tableErr := ParsePattern(text[:last])
	column, columnErr := ParsePattern(text[last+1:])
	return rule{text: text, table: table, column: column}, errors.Join(tableErr, columnErr)
}

func whereTitle(text string) string  { return "--where " + pg.Literal(text) }
func columnTitle(text string) string { return "--exclude-column " + pg.Literal(text) }

// outsideQuotes returns the places of a character that no double quotes surround.
func outsideQuotes(text string, wanted rune) (places []int) {
	quoted := false
	for place, char := range text {
		quoted = quoted != (char == '"')
		if char == wanted && !quoted {
			places = append(places, place)
		}
	}
	return places
}

// Withholds reports whether a column stays behind for its name, in a table that goes by any of some names.
func (r Rules) Withholds(tables []pg.Name, column string) bool {
	return slices.ContainsFunc(r.columns, func(one rule) bool {
		return one.column.Matches(pg.Name{Name: column}) && slices.ContainsFunc(tables, one.table.Matches)
	})
}

// Unmatched returns a problem for each text that is in none of the narrowings. What it was meant to hold back would arrive.
func (f Filter) Unmatched(narrowings []Narrowing) (problems []*problem.Problem) {
	var where, columns []string
	for _, narrowing := range narrowings {
		where = append(where, narrowing.Where...)
		for _, texts := range narrowing.Columns {
			columns = append(columns, texts...)
		}
	}
	for _, text := range f.Where {
		if !slices.Contains(where, text) {
			problems = append(problems, &problem.Problem{Object: whereTitle(text), Cause: "matches no table that is selected", Fix: "correct it or leave it out"})
		}
	}
	for _, text := range f.ExcludeColumns {
		if !slices.Contains(columns, text) {
			problems = append(problems, &problem.Problem{Object: columnTitle(text), Cause: "matches no column of a table that is selected", Fix: "correct it or leave it out"})
		}
	}
	return problems
}
