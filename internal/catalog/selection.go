package catalog

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// Selection is a set of include and exclude patterns. The zero value selects everything.
type Selection struct {
	include, exclude []Pattern
	unmatched        []string
}

// NewSelection parses patterns and settles them against the names that exist.
func NewSelection(include, exclude []string, existing []pg.Name) (s Selection, err error) {
	if s.include, err = s.settle(include, existing); err != nil {
		return s, err
	}
	s.exclude, err = s.settle(exclude, existing)
	return s, err
}

func (s *Selection) settle(texts []string, existing []pg.Name) ([]Pattern, error) {
	patterns := make([]Pattern, len(texts))
	for i, text := range texts {
		pattern, err := ParsePattern(text)
		if err != nil {
			return nil, err
		}
		var matched bool
		if patterns[i], matched = pattern.Among(existing); !matched {
			s.unmatched = append(s.unmatched, text)
		}
	}
	return patterns, nil
}

// Unmatched returns a problem for each pattern that matches nothing: most likely a typing mistake.
func (s Selection) Unmatched() []*problem.Problem {
	problems := make([]*problem.Problem, len(s.unmatched))
	for i, text := range s.unmatched {
		problems[i] = &problem.Problem{
			Object: "the pattern " + pg.Literal(text),
			Cause:  "matches no schema, table or sequence on the source",
			Fix:    "correct it or leave it out; give one pattern per flag, such as --include 'sales.*' --include public.customer",
		}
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
func (s Selection) Excludes(names ...pg.Name) bool { return anyMatch(s.exclude, names) }

func anyMatch(patterns []Pattern, names []pg.Name) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return slices.ContainsFunc(names, p.Matches) })
}
