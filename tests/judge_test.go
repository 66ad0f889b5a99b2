package tests

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The judge compares two databases with pg_dump and plain SQL. It shares no code with pgratchet,
// so that a fault in pgratchet's own proof cannot hide one in what it proves.

// judgement says what the judge expects of the target.
type judgement struct {
	// afterCutover takes in what only a cutover carries: unlogged relations, and whether materialized views are filled.
	afterCutover bool
	// sequencesMayLead accepts a sequence that is further on than the source's, as it is after a RESTART there.
	sequencesMayLead bool
}

// requireSameDatabase requires equal dumps, rows and sequences. It does not wait for the target to catch up.
func (p *pair) requireSameDatabase() {
	p.t.Helper()
	p.requireJudged(judgement{})
}

// requireSameAfterCutover cuts over, and then requires that the run ends well and the databases are the same.
func (p *pair) requireSameAfterCutover(run *process) {
	p.t.Helper()
	p.waitFor(run)
	p.cli("cutover").requireExit(0)
	run.requireExit(0)
	p.requireJudged(judgement{afterCutover: true})
}

func (p *pair) requireJudged(expected judgement) {
	p.t.Helper()
	if found := p.differences(expected); len(found) > 0 {
		p.t.Fatalf("the databases differ (- source, + target):\n%s", strings.Join(firstFew(found, 10), "\n"))
	}
}

// differences describes each object that is not the same on both sides.
func (p *pair) differences(expected judgement) []string {
	p.t.Helper()
	return append(p.schemaDifferences(), p.dataDifferences(expected)...)
}

// description has the lines that describe each object of a database.
type description map[string][]string

// unequal lists the objects that the two descriptions do not share word for word.
func (d description) unequal(other description) []string {
	all := maps.Clone(d)
	maps.Copy(all, other)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return slices.Equal(d[name], other[name]) })
}

// shortDiff shows the lines of an object that only one side has.
func shortDiff(name string, source, target []string) string {
	lines := append(linesOnlyIn(source, target, "- "), linesOnlyIn(target, source, "+ ")...)
	switch {
	case target == nil:
		name += ": only on the source"
	case source == nil:
		name += ": only on the target"
	case len(lines) == 0:
		name += ": in another order"
	}
	return strings.Join(append([]string{name}, lines...), "\n  ")
}

func linesOnlyIn(lines, others []string, sign string) []string {
	var only []string
	for _, line := range lines {
		if !slices.Contains(others, line) {
			only = append(only, fmt.Sprintf("%s%.200s", sign, strings.TrimSpace(line)))
		}
	}
	return firstFew(only, 4)
}

func firstFew(lines []string, limit int) []string {
	if len(lines) <= limit {
		return lines
	}
	return append(lines[:limit:limit], fmt.Sprintf("and %d more", len(lines)-limit))
}

func TestJudgeSeesDifferencesButNotReprints(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.onBoth(`CREATE TABLE item (id serial PRIMARY KEY, kind varchar); INSERT INTO item (kind) VALUES ('a');
		CREATE UNLOGGED TABLE scratch (n int); CREATE SEQUENCE behind; CREATE SEQUENCE ahead INCREMENT -1; CREATE VIEW one AS SELECT 1 AS n`)
	p.requireSameDatabase()
	p.source.Exec("ALTER TABLE item ADD CONSTRAINT known CHECK (kind IN ('a', 'b')); CREATE PUBLICATION " + p.config.Name + " FOR TABLE item")
	p.target.Exec("CREATE SCHEMA pgratchet; ALTER TABLE item ADD CONSTRAINT known " +
		p.source.Text("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'known'"))
	p.source.Exec("INSERT INTO scratch VALUES (1); SELECT nextval('behind'); GRANT SELECT ON item TO PUBLIC")
	p.target.Exec("UPDATE item SET kind = 'b'; SELECT nextval('ahead'); CREATE OR REPLACE VIEW one AS SELECT 2 AS n")

	headings := func(found []string) []string {
		for i := range found {
			found[i], _, _ = strings.Cut(found[i], "\n")
		}
		return found
	}
	require.Equal(t, []string{"ACL public.TABLE item: only on the source", "VIEW public.one"}, headings(p.schemaDifferences()))
	require.Equal(t, []string{"rows of public.item", "sequence public.ahead", "sequence public.behind"}, headings(p.dataDifferences(judgement{})))
	require.Equal(t, []string{"rows of public.item", "rows of public.scratch", "sequence public.behind"},
		headings(p.dataDifferences(judgement{afterCutover: true, sequencesMayLead: true})))
}
