package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pgratchet/pgratchet/internal/pg"
)

var existing = []pg.Name{
	{Schema: "public", Name: "item"}, {Schema: "public", Name: "Item"}, {Schema: "public", Name: "a.b*"},
	{Schema: "sales", Name: "item"}, {Schema: "sales", Name: "audit_log"}, {Schema: "item", Name: "part"},
}

func TestSelects(t *testing.T) {
	for _, c := range []struct{ include, exclude, want string }{
		{"", "public.* sales.*", "item.part"},
		{"item", "", `public.item public."Item" sales.item`},
		{`"Item"`, "", `public."Item"`},
		{"item.*", "", "item.part"},
		{"SALES", "", "sales.item sales.audit_log"},
		{"sales", "*_log", "sales.item"},
		{`s?les.i* "a.b*"`, "", `public."a.b*" sales.item`},
		{`*.a*`, `pub"lic".*`, "sales.audit_log"},
	} {
		s, err := NewSelection(strings.Fields(c.include), strings.Fields(c.exclude), existing)
		require.NoError(t, err)
		require.Empty(t, s.Unmatched(strings.Fields(c.include+" "+c.exclude)))
		var got []string
		for _, name := range existing {
			if s.Selects(name) {
				got = append(got, name.String())
			}
		}
		require.Equal(t, c.want, strings.Join(got, " "), "%+v", c)
	}
}

func TestPartitionGoesByItsAncestorsToo(t *testing.T) {
	s, err := NewSelection([]string{"sales.item"}, []string{"audit_log"}, existing)
	require.NoError(t, err)
	require.True(t, s.Selects(pg.Name{Schema: "old", Name: "item_2020"}, existing[3]))
	require.False(t, s.Selects(existing[4], existing[3]))
}

func TestPatternsThatMatchNothingAreReported(t *testing.T) {
	s, err := NewSelection([]string{"ite", "item", `"i*"`}, []string{"i[t]em"}, existing)
	require.NoError(t, err)
	require.Len(t, s.Unmatched([]string{"ite", "item", `"i*"`, "i[t]em"}), 3)
	require.Len(t, s.Unmatched([]string{"ite"}), 1)
}

func TestMalformedPatterns(t *testing.T) {
	for text, reason := range map[string]string{"": "empty part", "a.": "empty part", `""`: "empty part", "a.b.c": "more than one dot", `"a`: "unclosed quote"} {
		_, err := ParsePattern(text)
		require.ErrorContains(t, err, reason, text)
	}
}

func TestAQuotedNameMatchesOnlyItself(t *testing.T) {
	part := rapid.StringOfN(rapid.RuneFrom([]rune("aA\".*?\\ \né$")), 1, 4, -1)
	rapid.Check(t, func(t *rapid.T) {
		name := pg.Name{Schema: part.Draw(t, "schema"), Name: part.Draw(t, "name")}
		other := pg.Name{Schema: name.Schema, Name: part.Draw(t, "other")}
		pattern, err := ParsePattern(name.Quoted())
		require.NoError(t, err)
		require.True(t, pattern.Matches(name))
		require.Equal(t, name == other, pattern.Matches(other))
	})
}
