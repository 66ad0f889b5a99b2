package schema

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestExclusions(t *testing.T) {
	table := &Object{Kind: KindTable, Key: Key{Class: KindTable, Schema: "s", Name: "orders"}}
	objects := map[string]*Object{
		"table":     table,
		"index":     {Kind: KindIndex, Whole: table, Key: PartKey(table.Key, KindIndex, "by_day")},
		"key":       {Kind: KindForeignKey, Whole: table, Key: PartKey(table.Key, KindForeignKey, "orders_fkey")},
		"procedure": {Kind: "PROCEDURE", Key: Key{Class: "PROCEDURE", Schema: "s", Name: "refund(integer)"}},
		"extension": {Kind: KindExtension, Key: Key{Class: KindExtension, Name: "google_ml"}},
	}
	for text, want := range map[string][]string{
		"index *":                {"index"},
		"INDEX orders.*":         {"index"},
		"index other.*":          nil,
		"Foreign  Key *_fkey":    {"key"},
		"constraint orders_fkey": {"key"},
		"function s.refund":      {"procedure"},
		"extension google_*":     {"extension"},
		"schema s":               {"procedure"},
		"* *":                    {"index", "key", "procedure", "extension"},
	} {
		exclusions, err := ParseExclusions([]string{text})
		require.NoError(t, err, text)
		var excluded []string
		for name, o := range objects {
			if exclusions.Excludes(o) {
				excluded = append(excluded, name)
			}
		}
		require.ElementsMatch(t, want, excluded, text)
	}
}

func TestMistakenExclusionsAreRefused(t *testing.T) {
	for text, advice := range map[string]string{"index": "the kinds are", "indx *": "the kinds are", "": "the kinds are", "table orders": "--exclude"} {
		_, err := ParseExclusions([]string{text})
		require.ErrorContains(t, err, advice, text)
	}
}
