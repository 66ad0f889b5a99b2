package diff

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/schema"
)

// widget is a model with one object of a kind that has no code of its own. It has none if its body is "".
func widget(name, body string) *schema.Model {
	dump := &schema.Dump{Major: 18}
	if body != "" {
		dump.Entries = []*schema.Entry{{
			Kind: "WIDGET", Schema: "public", Tag: name, Address: schema.Address{Class: 9999, OID: 1},
			SQL: "CREATE WIDGET public." + name + " AS " + body + ";", Drop: "DROP WIDGET public." + name + ";",
		}}
	}
	return schema.NewModel(dump)
}

// ledgerOf returns the records for a target that was made from a source.
func ledgerOf(t *testing.T, source, target *schema.Model) []schema.Record {
	result, err := Compare(Sides{Source: source, Target: target, Ledger: Made(source.Objects)})
	require.NoError(t, err)
	require.Empty(t, result.Differences)
	return result.Learnt
}

func summary(differences []*Difference) (text string) {
	for _, d := range differences {
		text += string(d.Outcome)
		if d.Drift {
			text += ", drift"
		}
		if d.Due {
			text += fmt.Sprint(": ", d.Ways[0].SQL)
		}
	}
	return text
}

func TestWhoseBusinessADifferenceIs(t *testing.T) {
	const create, drop = "CREATE WIDGET public.w AS 2;", "DROP WIDGET public.w;"
	followed := ledgerOf(t, widget("w", "1"), widget("w", "(1)"))
	for name, c := range map[string]struct {
		source, target string
		ledger         []schema.Record
		want           string
	}{
		"new":                          {"2", "", nil, "missing, drift: [" + create + "]"},
		"dropped on the target":        {"2", "", followed, "missing, drift: [" + create + "]"},
		"changed on the source":        {"2", "(1)", followed, "changed, drift: [" + drop + " " + create + "]"},
		"changed on the target":        {"1", "3", followed, "changed, drift"},
		"the target had its own first": {"1", "3", nil, "changed, drift"},
		"dropped on the source":        {"", "(1)", followed, "extra, drift: [" + drop + "]"},
		"the target's own":             {"", "3", nil, ""},
		"printed otherwise":            {"1", "(1)", followed, ""},
		"printed otherwise, unvouched": {"1", "(1)", nil, "changed, drift"},
	} {
		result, err := Compare(Sides{Source: widget("w", c.source), Target: widget("w", c.target), Ledger: c.ledger})
		require.NoError(t, err)
		require.Equal(t, c.want, summary(result.Differences), name)
	}
}

func TestRenameIsKnownByTheSourcesOID(t *testing.T) {
	old := widget("old", "1")
	result, err := Compare(Sides{Source: widget("new", "1"), Target: old, Ledger: ledgerOf(t, old, old)})
	require.NoError(t, err)
	require.Equal(t, `changed: [ALTER WIDGET public.old RENAME TO "new";]`, summary(result.Renames))
}

func TestWhatLoosensIsEarlyAndWhatTightensLate(t *testing.T) {
	table := &schema.Entry{Kind: schema.KindTable, Schema: "public", Tag: "t", SQL: "CREATE TABLE public.t (id integer);"}
	bare := schema.NewModel(&schema.Dump{Major: 18, Entries: []*schema.Entry{table}})
	for definition, removedLate := range map[string]bool{"UNIQUE (id)": false, "PRIMARY KEY (id)": true} {
		constraint := &schema.Entry{
			Kind: schema.KindConstraint, Schema: "public", Tag: "t k", Relation: table, Needs: []*schema.Entry{table},
			SQL: "ALTER TABLE ONLY public.t ADD CONSTRAINT k " + definition + ";", Drop: "ALTER TABLE ONLY public.t DROP CONSTRAINT k;",
		}
		constrained := schema.NewModel(&schema.Dump{Major: 18, Entries: []*schema.Entry{table, constraint}})
		added, err := Compare(Sides{Source: constrained, Target: bare})
		require.NoError(t, err)
		require.True(t, added.Differences[0].Ways[0].Late, definition)
		removed, err := Compare(Sides{Source: bare, Target: constrained, Ledger: Made(constrained.Objects)})
		require.NoError(t, err)
		require.Equal(t, removedLate, removed.Differences[0].Ways[0].Late, definition)
	}
}
