package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Selection is a set of include and exclude patterns. The zero value selects everything.
type Selection struct {
	include, exclude []Pattern
	unmatched        []string
	// schema, if set, excludes all others.
	schema string
}

// NewSelection parses patterns and resolves them against the names that exist.
func NewSelection(include, exclude []string, existing []pg.Name) (s Selection, err error) {
	if s.include, err = s.resolve(include, existing); err != nil {
		return s, err
	}
	s.exclude, err = s.resolve(exclude, existing)
	return s, err
}

const namesSQL = `SELECT n.nspname, c.relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind IN ('r', 'p', 'S') AND ` + UserRelationSQL

// ReadSelection is NewSelection for a caller that has not read the catalog. It reads the names
// only if a pattern has no dot, and so reports no pattern as unmatched.
func ReadSelection(ctx context.Context, source pg.Querier, include, exclude []string) (Selection, error) {
	selection, err := NewSelection(include, exclude, nil)
	if err != nil {
		return Selection{}, err
	}
	dotless := func(p Pattern) bool { return p.schema == nil }
	if slices.ContainsFunc(slices.Concat(selection.include, selection.exclude), dotless) {
		names, err := pg.Collect(ctx, source, pgx.RowToStructByPos[pg.Name], namesSQL)
		if err != nil {
			return Selection{}, fmt.Errorf("read names: %w", err)
		}
		if selection, err = NewSelection(include, exclude, names); err != nil {
			return Selection{}, err
		}
	}
	selection.unmatched = nil
	return selection, nil
}

func (s *Selection) resolve(texts []string, existing []pg.Name) ([]Pattern, error) {
	patterns := make([]Pattern, len(texts))
	for i, text := range texts {
		pattern, err := ParsePattern(text)
		if err != nil {
			return nil, err
		}
		var matched bool
		patterns[i], matched = pattern.Among(existing)
		if !matched {
			s.unmatched = append(s.unmatched, text)
		}
	}
	return patterns, nil
}

// Unmatched returns a problem for each of some patterns that matches nothing: most likely a typing mistake.
func (s Selection) Unmatched(among []string) (problems []*problem.Problem) {
	for _, text := range s.unmatched {
		if !slices.Contains(among, text) {
			continue
		}
		problems = append(problems, &problem.Problem{
			Object: "the pattern " + pg.Literal(text),
			Cause:  "matches no schema, table or sequence on the source",
			Fix:    "correct it or leave it out; give one pattern per flag, such as --include 'sales.*' --include public.customer",
		})
	}
	return problems
}

// Selects reports whether an object is included and not excluded. A partition is known
// by its own name and by those of its ancestors.
func (s Selection) Selects(names ...pg.Name) bool {
	return (len(s.include) == 0 || s.Names(names...)) && !s.Excludes(names...)
}

// Names reports whether an include pattern asks for the object.
func (s Selection) Names(names ...pg.Name) bool { return anyMatch(s.include, names) }

// Excludes reports whether an exclude pattern rules the object out.
func (s Selection) Excludes(names ...pg.Name) bool {
	inSchema := s.schema == "" || slices.ContainsFunc(names, func(name pg.Name) bool { return name.Schema == s.schema })
	return !inSchema || anyMatch(s.exclude, names)
}

func anyMatch(patterns []Pattern, names []pg.Name) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return slices.ContainsFunc(names, p.Matches) })
}
