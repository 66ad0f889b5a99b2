package catalog

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMalformedFilters(t *testing.T) {
	for text, reason := range map[string]string{
		"id < 5": "no table and colon", "id::text = '5'": "no table and colon", "orders:": "one condition", "orders: -- nothing": "one condition",
		"orders: true) OR (true": "matching brackets", "orders: (true": "matching brackets", "orders: true; DROP TABLE x": "no semicolon",
		"orders: note = 'open": "one condition", ": true": "empty part", "a.b.c: true": "more than one dot",
	} {
		_, err := Filter{Where: []string{text}}.Parse()
		require.ErrorContains(t, err, reason, text)
	}
	for text, reason := range map[string]string{"email": "names no table", `"a.b"`: "names no table", "a.": "empty part", "a.b.c.d": "more than one dot"} {
		_, err := Filter{ExcludeColumns: []string{text}}.Parse()
		require.ErrorContains(t, err, reason, text)
	}
}

func TestWhatAFilterLeavesOutOfAPartition(t *testing.T) {
	const partition, root = 2, 1
	columns := []forebear{
		{Table: partition, Holder: root, Schema: "sales", Name: "a:b", Number: 1, Column: "id"},
		{Table: partition, Holder: root, Schema: "sales", Name: "a:b", Number: 2, Column: "Card"},
		{Table: partition, Holder: partition, Schema: "old", Name: "part", Number: 1, Column: "Card"},
		{Table: partition, Holder: partition, Schema: "old", Name: "part", Number: 2, Column: "id"},
		{Table: partition, Holder: partition, Schema: "old", Name: "part", Number: 3, Column: "digits", MadeFrom: []string{"Card"}},
	}
	earlier := Matches{Where: []string{"was: a"}, Columns: map[int16][]string{1: {"was.x"}}}
	const renamed = `part: Shop >= 7 AND shop("id") <> 'shop' AND digits`
	for name, c := range map[string]struct {
		filter    Filter
		condition string
		withheld  []string
	}{
		"by its root's name":  {Filter{Where: []string{`"a:b": note = ';)' -- why`}, ExcludeColumns: []string{`sales."a:b".card`}}, "(note = ';)')", []string{"Card", "digits"}},
		"by several patterns": {Filter{Where: []string{"part: a OR b", "*: c"}, ExcludeColumns: []string{"*.dig*"}}, "(c) AND (a OR b)", []string{"digits"}},
		"by none":             {Filter{Where: []string{"sales.part: a"}, ExcludeColumns: []string{`*."card"`}}, "", nil},
		"by an earlier name": {
			Filter{Where: []string{"was: a"}, ExcludeColumns: []string{"was.x"}, Earlier: map[uint32]Matches{root: earlier}},
			"(a)", []string{"id"},
		},
		"not by a text that was taken off": {Filter{Where: []string{"x: a"}, Earlier: map[uint32]Matches{root: earlier}}, "", nil},
		"by its columns' earlier names": {
			Filter{Where: []string{renamed}, Earlier: map[uint32]Matches{root: {Spelt: map[int16]Spellings{1: {renamed: "shop"}, 2: {renamed: "id"}}}}},
			`("id" >= 7 AND shop("Card") <> 'shop' AND digits)`, nil,
		},
	} {
		rules, err := c.filter.Parse()
		require.NoError(t, err, name)
		narrowing := rules.narrow(columns, c.filter.Earlier)
		require.Equal(t, c.condition, narrowing.Condition, name)
		require.ElementsMatch(t, c.withheld, slices.Collect(maps.Keys(narrowing.Columns)), name)
	}
}
