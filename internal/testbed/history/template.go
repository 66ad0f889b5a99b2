package history

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// row is what a pick found, by column name. The first column's name is empty.
type row map[string]string

// filling fills in one template, and remembers what it has picked for it.
type filling struct {
	*History
	picked map[string]row
}

func (h *History) newFilling() filling { return filling{History: h, picked: map[string]row{}} }

func (f filling) expand(ctx context.Context, template string) (string, error) {
	var filled strings.Builder
	for {
		before, rest, found := strings.Cut(template, "{")
		filled.WriteString(before)
		if !found {
			return filled.String(), nil
		}
		var alternatives []string
		alternatives, template = cutBraces(rest)
		fill := f.expand
		if len(alternatives) == 1 {
			fill = f.lookUp
		}
		text, err := fill(ctx, oneOf(f.random, alternatives))
		if err != nil {
			return "", err
		}
		filled.WriteString(text)
	}
}

// cutBraces takes what follows an opening brace, and returns the alternatives up to its closing one.
func cutBraces(text string) (alternatives []string, rest string) {
	const separator = " | "
	depth, start := 0, 0
	for i := range len(text) {
		switch {
		case text[i] == '{':
			depth++
		case text[i] == '}' && depth > 0:
			depth--
		case text[i] == '}':
			return append(alternatives, text[start:i]), text[i+1:]
		case depth == 0 && strings.HasPrefix(text[i:], separator):
			alternatives, start = append(alternatives, text[start:i]), i+len(separator)
		}
	}
	panic("a brace is not closed before: " + text)
}

// lookUp resolves a reference such as 'table2.name or type.value of 7.
func (f filling) lookUp(ctx context.Context, reference string) (string, error) {
	reference, argument, _ := strings.Cut(reference, " of ")
	reference, asLiteral := strings.CutPrefix(reference, "'")
	name, column, _ := strings.Cut(reference, ".")
	if f.picked[name] == nil {
		picked, err := f.pick(ctx, strings.TrimRight(name, "23"))
		if err != nil {
			return "", err
		}
		f.picked[name] = picked
	}
	text, known := f.picked[name][column]
	if !known {
		return "", fmt.Errorf("the pick %s has no column %s", name, column)
	}
	if asLiteral {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'", nil
	}
	argument, err := f.expand(ctx, argument)
	return strings.ReplaceAll(text, "#", "("+argument+")"), err
}

func (f filling) pick(ctx context.Context, kind string) (row, error) {
	switch kind {
	case "number":
		return row{"": strconv.Itoa(f.random.IntN(numbers))}, nil
	case "name":
		return row{"": pgx.Identifier{oneOf(f.random, names)}.Sanitize()}, nil
	case "fresh":
		f.freshNames++
		return row{"": "fresh_" + strconv.Itoa(f.freshNames)}, nil
	}
	rows, err := f.candidates(ctx, kind)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return r[""] == f.picked[kind][""] || r[""] == f.picked[kind+"2"][""] })
	if len(rows) == 0 {
		return nil, fmt.Errorf("%w: there is no %s", errRejected, kind)
	}
	return oneOf(f.random, rows), nil
}

// candidates returns a pick's rows in an order that depends on no OID.
func (f filling) candidates(ctx context.Context, kind string) ([]row, error) {
	template, known := picks[kind]
	if !known {
		return nil, fmt.Errorf("there is no pick named %s", kind)
	}
	query, err := f.expand(ctx, template)
	if err != nil {
		return nil, err
	}
	rows, _ := f.conn.Query(ctx, "SELECT * FROM ("+query+`) AS found ORDER BY found::text COLLATE "C"`, pgx.QueryExecModeSimpleProtocol)
	return pgx.CollectRows(rows, func(found pgx.CollectableRow) (row, error) {
		values := found.RawValues()
		result := row{"": string(values[0])}
		for i, field := range found.FieldDescriptions()[1:] {
			result[field.Name] = string(values[i+1])
		}
		return result, nil
	})
}
