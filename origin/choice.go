package origin

import (
	"context"
	"slices"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// Choice is the part of the source that a subscription replicates.
type Choice struct {
	Include, Exclude []string
	// ExcludeObjects are as schema.ParseExclusions reads them, and the other two as in a catalog.Filter.
	ExcludeObjects, Where, ExcludeColumns []string
}

// Filter returns the rows and columns that stay behind, by their present names alone.
func (c Choice) Filter() catalog.Filter {
	return catalog.Filter{Where: c.Where, ExcludeColumns: c.ExcludeColumns}
}

// SelectsLike reports whether two choices have the same patterns for tables and sequences.
func (c Choice) SelectsLike(other Choice) bool {
	return sameTexts(c.Include, other.Include) && sameTexts(c.Exclude, other.Exclude)
}

// Contradiction names the flags that are given, and otherwise than a stored choice has them. It is "" if there are none.
func (c Choice) Contradiction(stored Choice) string {
	differs := func(given, was []string) bool { return len(given) > 0 && !sameTexts(given, was) }
	switch {
	case len(c.Include)+len(c.Exclude) > 0 && !c.SelectsLike(stored):
		return "--include or --exclude"
	case differs(c.ExcludeObjects, stored.ExcludeObjects):
		return "--exclude-object"
	case differs(c.Where, stored.Where):
		return "--where"
	case differs(c.ExcludeColumns, stored.ExcludeColumns):
		return "--exclude-column"
	}
	return ""
}

// Equal reports whether two choices have the same texts, in any order.
func (c Choice) Equal(other Choice) bool { return c.Contradiction(other)+other.Contradiction(c) == "" }

// Without returns the texts that another choice does not have.
func (c Choice) Without(other Choice) Choice {
	less := func(texts, others []string) []string {
		return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return slices.Contains(others, text) })
	}
	return Choice{
		Include: less(c.Include, other.Include), Exclude: less(c.Exclude, other.Exclude), ExcludeObjects: less(c.ExcludeObjects, other.ExcludeObjects),
		Where: less(c.Where, other.Where), ExcludeColumns: less(c.ExcludeColumns, other.ExcludeColumns),
	}
}

func sameTexts(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// SetChoice replaces what is replicated.
func (s Store) SetChoice(ctx context.Context, db pg.Querier, c Choice) error {
	_, err := db.Exec(ctx, `UPDATE pgratchet.subscription SET include = '{}' || $2::text[], exclude = '{}' || $3::text[],
			exclude_objects = '{}' || $4::text[], where_rules = '{}' || $5::text[], exclude_columns = '{}' || $6::text[]
		WHERE name = $1`, s.Name, c.Include, c.Exclude, c.ExcludeObjects, c.Where, c.ExcludeColumns)
	return err
}
