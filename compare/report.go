package compare

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// Outcome is how a row, a sequence or a schema object of the target stands to the source's.
type Outcome string

// Values of [Row.Kind], [Sequence.State] and [Drift.Difference].
const (
	Missing   Outcome = "missing"   // the target lacks it
	Extra     Outcome = "extra"     // only the target has it
	Different Outcome = "different" // a row that both sides have, with other values
	Changed   Outcome = "changed"   // a schema object that both sides have, defined otherwise
	Equal     Outcome = "equal"     // a sequence that stands where the source's does
	Ahead     Outcome = "ahead"     // a sequence that is further on the target, which is a difference only in a strict comparison
	Behind    Outcome = "behind"    // a sequence that would issue a value again on the target
)

// Name is the name of a table or a sequence, unquoted.
type Name struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
}

// String returns the name as schema.name, quoted only where it would be ambiguous.
func (n Name) String() string { return pg.Name(n).String() }

// Report is the outcome of a comparison.
type Report struct {
	// Equal is true if no table differs or is stale, no sequence is behind or missing, and the
	// schema has not drifted.
	Equal bool `json:"equal"`
	// Strict is that of the options.
	Strict    bool       `json:"strict,omitempty"`
	Tables    []Table    `json:"tables"`
	Sequences []Sequence `json:"sequences"`
	// Schema is in an order in which its SQL can be run.
	Schema []Drift `json:"schema"`
	// Uncompared names what the databases have and Equal says nothing of: the source's own subscriptions, a
	// column type or the like that was chosen on the target, and kinds of object such as "rule" if no pg_dump could
	// read both sides.
	Uncompared []string `json:"uncompared"`
}

// Judge recomputes Equal, after parts of the report have been merged or edited. It also makes nil
// lists empty, so that none is null in JSON.
func (r *Report) Judge() {
	r.Tables, r.Sequences, r.Schema = orEmpty(r.Tables), orEmpty(r.Sequences), orEmpty(r.Schema)
	r.Uncompared = orEmpty(r.Uncompared)
	for i, table := range r.Tables {
		r.Tables[i].KeyColumns, r.Tables[i].Differences = orEmpty(table.KeyColumns), orEmpty(table.Differences)
	}
	r.Equal = len(r.Schema) == 0 &&
		!slices.ContainsFunc(r.Tables, func(t Table) bool { return !t.Equal() }) &&
		!slices.ContainsFunc(r.Sequences, r.counts)
}

func (r *Report) counts(s Sequence) bool { return s.Differs() || (r.Strict && s.State == Ahead) }

func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// Table is the outcome for one table.
type Table struct {
	Name
	// Rows is the number of rows on the source.
	Rows int64 `json:"rows"`
	// Missing, Extra and Different count the rows of each [Outcome].
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Different int64 `json:"different"`
	// Problem says why the rows cannot be equal, such as a column that the target lacks.
	Problem string `json:"problem,omitempty"`
	// Stale is true if the table was truncated or rewritten on either side after that side's
	// snapshot, and so was not compared. [Databases] tries again by itself if it took both snapshots.
	Stale bool `json:"stale"`
	// KeyColumns identify a row. A table without a key has none.
	KeyColumns []string `json:"key_columns"`
	// Differences holds up to [Options.MaxRows] of the rows that differ.
	Differences []Row `json:"differences"`
}

// Equal reports whether the table was compared and found equal.
func (t Table) Equal() bool {
	return t.Missing == 0 && t.Extra == 0 && t.Different == 0 && t.Problem == "" && !t.Stale
}

// Row is a row that differs.
type Row struct {
	// Kind is [Missing], [Extra] or [Different].
	Kind Outcome `json:"kind"`
	// Key is the text of each key column. Without a key it has one element, the whole row as a
	// record such as (1,,""), cut after 4,096 characters.
	Key []string `json:"key"`
	// Count is the number of copies that are missing or extra. With a key it is normally 1.
	Count int64 `json:"count"`
	// Columns are the columns that differ, in a [Different] row among the first 100 of its table.
	// With [Options.WholeRows], a missing or extra one that has a key has all of its own.
	Columns []Column `json:"columns"`
}

// Column is a value that differs. Nil stands for NULL, and long values are cut for display.
type Column struct {
	Name   string  `json:"name"`
	Source *string `json:"source"`
	Target *string `json:"target"`
}

// Sequence is the outcome for one sequence.
type Sequence struct {
	Name
	// State is [Equal], [Ahead], [Behind] or [Missing], or in a strict comparison [Extra].
	State Outcome `json:"state"`
	// Source and Target are each side's last_value.
	Source int64 `json:"source"`
	Target int64 `json:"target"`
}

// Differs reports whether the sequence counts against equality. One that is ahead does only in a strict report.
func (s Sequence) Differs() bool { return s.State == Behind || s.State == Missing || s.State == Extra }

// Drift is a difference in the schema.
type Drift struct {
	// Kind is the kind of object, such as "index" or "grant".
	Kind   string `json:"kind"`
	Object string `json:"object"`
	// Difference is [Missing], [Changed] or [Extra].
	Difference Outcome `json:"difference"`
	// SQL is what to run on the target, where that is known.
	SQL string `json:"sql,omitempty"`
	// Reason is the target's error, if a subscription's run has tried to close the difference and failed.
	// Fix is the way on where SQL would only fail again, as it does for duplicates and orphans.
	Reason string `json:"reason,omitempty"`
	Fix    string `json:"fix,omitempty"`
}
