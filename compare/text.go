package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// String lists the differences by table, key and column, and ends with a summary line.
func (r *Report) String() string { return r.text(Row.write) }

// Diff is String with the rows as in a diff: - for the source's side, and + for the target's.
func (r *Report) Diff() string { return "--- source\n+++ target\n" + r.text(Row.writeDiff) }

// rowWriter writes one row of a table with the given key.
type rowWriter func(row Row, text *strings.Builder, keyColumns []string)

func (r *Report) text(writeRow rowWriter) string {
	var text strings.Builder
	for _, table := range r.Tables {
		table.write(&text, writeRow)
	}
	for _, sequence := range r.Sequences {
		sequence.write(&text)
	}
	for _, drift := range r.Schema {
		fmt.Fprintf(&text, "%s %s: %s on the target\n", drift.Kind, drift.Object, drift.Difference)
		if drift.SQL != "" {
			// Only the first line is indented: spaces inside a function's body would change it.
			fmt.Fprintf(&text, "  %s\n", drift.SQL)
		}
		// As comments, so that what is indented can still be pasted.
		if drift.Reason != "" {
			fmt.Fprintf(&text, "  -- refused: %s\n", drift.Reason)
		}
		if drift.Fix != "" {
			fmt.Fprintf(&text, "  -- fix: %s\n", drift.Fix)
		}
	}
	if len(r.Uncompared) > 0 {
		fmt.Fprintf(&text, "not compared: %s\n", strings.Join(r.Uncompared, ", "))
	}
	return text.String() + r.summary()
}

func (r *Report) summary() string {
	var rows, tables, stale, sequences int64
	for _, table := range r.Tables {
		rows += table.Rows
		if table.Stale {
			stale++
		} else if !table.Equal() {
			tables++
		}
	}
	for _, sequence := range r.Sequences {
		if r.counts(sequence) {
			sequences++
		}
	}
	allTables, allSequences := counted(int64(len(r.Tables)), "table"), counted(int64(len(r.Sequences)), "sequence")
	switch differences := tables + sequences + int64(len(r.Schema)); {
	case differences == 0 && stale == 0:
		return fmt.Sprintf("equal: %s, %s, %s", allTables, counted(rows, "row"), allSequences)
	case differences == 0:
		return fmt.Sprintf("undecided: %d of %s not compared", stale, allTables)
	}
	return fmt.Sprintf("different: %d of %s, %d of %s, %s", tables, allTables, sequences, allSequences, counted(int64(len(r.Schema)), "schema object"))
}

func counted(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

func (t Table) write(text *strings.Builder, writeRow rowWriter) {
	switch {
	case t.Equal():
	case t.Stale:
		fmt.Fprintf(text, "table %s: not compared, since it was truncated or altered meanwhile\n", t.Name)
	case t.Problem != "":
		fmt.Fprintf(text, "table %s: %s\n", t.Name, t.Problem)
	default:
		fmt.Fprintf(text, "table %s: %d missing, %d extra, %d different, of %s\n", t.Name, t.Missing, t.Extra, t.Different, counted(t.Rows, "row"))
		unlisted := t.Missing + t.Extra + t.Different
		for _, row := range t.Differences {
			writeRow(row, text, t.KeyColumns)
			unlisted -= row.Count
		}
		if unlisted > 0 {
			fmt.Fprintf(text, "  and %d more\n", unlisted)
		}
	}
}

// title is the row's key, and how often it occurs.
func (r Row) title(keyColumns []string) string {
	parts := make([]string, len(r.Key))
	for i, value := range r.Key {
		if value == "" || strings.ContainsFunc(value, unicode.IsControl) {
			value = strconv.Quote(value)
		}
		parts[i] = value
		if i < len(keyColumns) {
			parts[i] = pg.Display(keyColumns[i]) + "=" + value
		}
	}
	title := strings.Join(parts, ", ")
	if r.Count > 1 {
		title += fmt.Sprintf(" (%d times)", r.Count)
	}
	return title
}

func (r Row) write(text *strings.Builder, keyColumns []string) {
	fmt.Fprintf(text, "  %s %s\n", r.Kind, r.title(keyColumns))
	for _, column := range r.Columns {
		values := "source " + quoted(column.Source) + ", target " + quoted(column.Target)
		if r.Kind != Different {
			values = quoted(cmp.Or(column.Source, column.Target))
		}
		fmt.Fprintf(text, "    %s: %s\n", pg.Display(column.Name), values)
	}
}

func (r Row) writeDiff(text *strings.Builder, keyColumns []string) {
	sign := map[Outcome]string{Missing: "-", Extra: "+", Different: " "}[r.Kind]
	fmt.Fprintf(text, "%s %s\n", sign, r.title(keyColumns))
	for _, column := range r.Columns {
		if r.Kind != Different && slices.Contains(keyColumns, column.Name) {
			continue
		}
		if r.Kind != Extra {
			fmt.Fprintf(text, "-   %s: %s\n", pg.Display(column.Name), quoted(column.Source))
		}
		if r.Kind != Missing {
			fmt.Fprintf(text, "+   %s: %s\n", pg.Display(column.Name), quoted(column.Target))
		}
	}
}

func quoted(value *string) string {
	if value == nil {
		return "NULL"
	}
	return strconv.Quote(*value)
}

func (s Sequence) write(text *strings.Builder) {
	switch {
	case s.State == Equal:
	case s.State == Missing || s.State == Extra:
		fmt.Fprintf(text, "sequence %s: %s on the target\n", s.Name, s.State)
	case s.State == Behind && s.Source == s.Target:
		fmt.Fprintf(text, "sequence %s: behind, the target would issue %d again\n", s.Name, s.Source)
	default:
		fmt.Fprintf(text, "sequence %s: %s, source %d, target %d\n", s.Name, s.State, s.Source, s.Target)
	}
}
