package rowdiff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// Storage is what decides, besides a column's type, how the target stores a value.
type Storage struct{ timeZone string }

// StorageOf describes the target. Its connection has the settings that rows are written with.
func StorageOf(conn *pgx.Conn) Storage {
	return Storage{timeZone: conn.PgConn().ParameterStatus("TimeZone")}
}

var (
	// verbatim types keep the text they are given or refuse it, where a cast would cut it to length.
	verbatim = []string{"text", "varchar", "bit", "varbit", "_text", "_varchar", "_bit", "_varbit"}
	integers = []string{"int2", "int4", "int8"}
)

// values returns SQL for each side that prints alike if the target has the source's value.
// Where its type has rounded or cut that, the source's side is the value as it was.
func (s Storage) values(from, to *catalog.Column) (onSource, onTarget string) {
	converted, onTarget := s.conversions(from, to)
	name, exact := pg.Ident(from.Name), to.ExactType()
	if converted == name || exact == "" {
		return converted, onTarget
	}
	kept := fmt.Sprintf("%s::%s = %s::%[2]s", textOf(converted), exact, textOf(name))
	switch was, is := strings.TrimPrefix(from.BuiltIn(), "_"), strings.TrimPrefix(to.BuiltIn(), "_"); {
	case is == "money":
		kept = fmt.Sprintf("%s::%s = translate(%s, '$,', '')::%[2]s", converted, exact, textOf(name))
	case strings.HasPrefix(exact, "timetz") && strings.HasPrefix(was, "timestamp"):
		kept = "false"
	case to.BuiltIn() == "timestamptz" && (was == "timestamp" || was == "date"):
		kept = fmt.Sprintf("%s = %s", converted, s.inTargetZone(name))
	}
	return fmt.Sprintf("(CASE WHEN %s THEN %s ELSE %s END)", kept, textOf(converted), textOf(name)), textOf(onTarget)
}

// inTargetZone reads a time without a zone as the target does.
func (s Storage) inTargetZone(value string) string {
	return fmt.Sprintf("(%s::timestamp AT TIME ZONE %s)", value, pg.Literal(s.timeZone))
}

// conversions returns SQL for each side that prints alike if the target has stored the source's text.
func (s Storage) conversions(from, to *catalog.Column) (onSource, onTarget string) {
	name, was, is := pg.Ident(from.Name), from.BuiltIn(), to.BuiltIn()
	stored := to.StoredType
	switch {
	case is == "", was == is && from.StoredType == stored, slices.Contains(verbatim, is),
		slices.Contains(integers, was) && slices.Contains(integers, is):
		return name, name
	case is == "bpchar":
		return "rtrim(" + textOf(name) + ")", name + "::text"
	case is == "timestamptz" && (was == "timestamp" || was == "date"):
		return s.inTargetZone(name) + "::" + stored, name
	}
	return textOf(name) + "::" + stored, name
}

// textOf prints a value as the stream does. A cast to text differs for boolean, char(n) and inet,
// and IS NULL also holds for a composite of NULLs.
func textOf(value string) string {
	return "(CASE WHEN num_nulls(" + value + ") = 0 THEN concat(" + value + ") END)"
}

func recordOf(values []string) string { return "ROW(" + strings.Join(values, ", ") + ")" }
