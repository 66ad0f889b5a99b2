package diff

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/sqltext"
)

// withResultsRedone adds to the replacing of a function what a restore would do for its stored results. Our indexes
// on it are dropped, and so come back as Missing. Generated columns are computed again.
func (c *comparison) withResultsRedone(replace Way, function *schema.Object) Way {
	if function.Kind != "FUNCTION" {
		return replace
	}
	var indexes []*schema.Object
	for _, user := range c.Target.Dependents(function) {
		switch {
		case user.Kind == schema.KindGenerated:
			replace.SQL = append(replace.SQL, recomputeSQL(user))
		case (user.Kind == schema.KindIndex || user.Kind == schema.KindConstraint) && c.ledger.ours(user):
			indexes = append(indexes, user)
		}
	}
	if down, possible := c.takeDown(indexes, false); possible {
		replace.SQL, replace.Drops = slices.Concat(down.SQL, replace.SQL), down.Drops
	}
	return replace
}

func recomputeSQL(generated *schema.Object) string {
	_, after, _ := sqltext.Lex(generated.SQL).Cut("SET EXPRESSION AS")
	_, expression, _, _ := after.CutBrackets()
	column := pg.Ident(generated.Key.Column)
	return "UPDATE " + generated.Key.Holder().Quoted() + " SET " + column + " = DEFAULT WHERE " +
		column + "::text IS DISTINCT FROM (" + expression.String() + ")::text;"
}
