package apply

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pgratchet/pgratchet/internal/change"
)

const (
	null   = "<null>"
	unsent = "<unsent>"
)

func tupleOf(texts ...string) change.Tuple {
	values := make([]change.Value, len(texts))
	for i, text := range texts {
		switch text {
		case null:
			values[i].Kind = change.Null
		case unsent:
			values[i].Kind = change.Unchanged
		default:
			values[i] = change.Value{Kind: change.Text, Data: []byte(text)}
		}
	}
	return change.NewTuple(values)
}

func textsOf(tuple change.Tuple) (texts []string) {
	for _, value := range tuple.Values(nil) {
		texts = append(texts, map[change.Kind]string{change.Null: null, change.Unchanged: unsent, change.Text: string(value.Data)}[value.Kind])
	}
	return texts
}

// model is a table whose key is its first column.
type model map[string][]string

func (m model) update(key string, sent []string) {
	row := slices.Clone(m[key])
	for i, text := range sent {
		if text != unsent {
			row[i] = text
		}
	}
	m[key] = row
}

// randomChange makes a change that the source could send, and applies it.
func (m model) randomChange(t *rapid.T, full bool) *change.Change {
	key := rapid.SampledFrom([]string{"1", "2", "10", ""}).Draw(t, "key")
	draw := func(more ...string) string {
		return rapid.SampledFrom(append(more, "a", "b", "", null)).Draw(t, "value")
	}
	if m[key] == nil {
		m[key] = []string{key, draw(), draw()}
		return &change.Change{Op: change.Insert, New: tupleOf(m[key]...)}
	}
	old := tupleOf(key, null, null)
	if full {
		old = tupleOf(m[key]...)
	}
	if rapid.IntRange(0, 3).Draw(t, "delete") == 0 {
		delete(m, key)
		return &change.Change{Op: change.Delete, Old: old}
	}
	sent := []string{key, draw(unsent), draw(unsent)}
	if rapid.Bool().Draw(t, "large key") {
		sent[0] = unsent
	} else if !full {
		old = nil
	}
	m.update(key, sent)
	return &change.Change{Op: change.Update, Whole: !slices.Contains(sent, unsent) && rapid.Bool().Draw(t, "known"), Old: old, New: tupleOf(sent...)}
}

func TestFoldHasTheEffectOfTheChangesInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source, full := model{"1": {"1", "x", "y"}, "10": {"10", null, "z"}}, rapid.Bool().Draw(t, "full identity")
		target := maps.Clone(source)
		changes := make([]*change.Change, rapid.IntRange(0, 30).Draw(t, "changes"))
		for i := range changes {
			changes[i] = source.randomChange(t, full)
		}
		net, ok := fold(changes, []int{0}, nil)
		require.True(t, ok)
		for _, tuple := range net.deletes {
			require.Contains(t, target, textsOf(tuple)[0])
			delete(target, textsOf(tuple)[0])
		}
		for _, tuple := range net.updates {
			require.NotContains(t, textsOf(tuple), unsent)
		}
		for _, tuple := range slices.Concat(net.updates, net.partialUpdates) {
			require.Contains(t, target, textsOf(tuple)[0])
			target.update(textsOf(tuple)[0], textsOf(tuple))
		}
		for _, tuple := range net.inserts {
			require.NotContains(t, target, textsOf(tuple)[0])
			target[textsOf(tuple)[0]] = textsOf(tuple)
		}
		require.Equal(t, source, target)
	})
}

func TestFoldDeclinesWhatDependsOnOrder(t *testing.T) {
	insert, remove := &change.Change{Op: change.Insert, New: tupleOf("1")}, &change.Change{Op: change.Delete, Old: tupleOf("1")}
	for name, changes := range map[string][]*change.Change{
		"key change":           {{Op: change.Update, Old: tupleOf("1"), New: tupleOf("2")}},
		"null key":             {{Op: change.Insert, New: tupleOf(null)}},
		"unsent key":           {{Op: change.Update, New: tupleOf(unsent)}},
		"inserted twice":       {insert, insert},
		"deleted twice":        {remove, remove},
		"updated once deleted": {remove, {Op: change.Update, New: tupleOf("1")}},
	} {
		_, ok := fold(changes, []int{0}, nil)
		require.False(t, ok, name)
	}
}

func TestFoldSortsNumbersByValueAndKeepsKeyColumnsApart(t *testing.T) {
	var changes []*change.Change
	for _, key := range [][]string{{"11", "1"}, {"9", "1"}, {"1", "11"}} {
		changes = append(changes, &change.Change{Op: change.Update, Whole: true, New: tupleOf(key...)})
	}
	net, _ := fold(changes, []int{0, 1})
	var keys []string
	for _, tuple := range net.updates {
		keys = append(keys, fmt.Sprint(textsOf(tuple)))
	}
	require.Equal(t, []string{"[1 11]", "[9 1]", "[11 1]"}, keys)
}
