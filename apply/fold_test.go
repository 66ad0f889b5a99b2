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

// model is a table whose key is its first column, and whose second is unique unless it is NULL.
type model map[string][]string

var modelKeys, modelValues = []string{"1", "2", "3", "10", ""}, []string{"a", "b", "c", "d", "", null}

func (m model) holds(value string) bool {
	return value != null && slices.ContainsFunc(slices.Collect(maps.Values(m)), func(row []string) bool { return row[1] == value })
}

// take removes a row, and returns it as an update would leave it.
func (m model) take(key string, sent []string) []string {
	row := slices.Clone(m[key])
	delete(m, key)
	for i, text := range sent {
		if text != unsent {
			row[i] = text
		}
	}
	return row
}

// randomChange makes a change that the source could send, and applies it.
func (m model) randomChange(t *rapid.T, full bool) *change.Change {
	key := rapid.SampledFrom(modelKeys).Draw(t, "key")
	draw := func(more ...string) string { return rapid.SampledFrom(append(more, modelValues...)).Draw(t, "value") }
	free := func(more ...string) string {
		return rapid.SampledFrom(append(more, slices.DeleteFunc(slices.Clone(modelValues), m.holds)...)).Draw(t, "unique value")
	}
	was := m[key]
	if was == nil {
		m[key] = []string{key, free(), draw()}
		return &change.Change{Op: change.Insert, New: tupleOf(m[key]...)}
	}
	old := tupleOf(key, null, null)
	if full {
		old = tupleOf(was...)
	}
	if rapid.IntRange(0, 5).Draw(t, "delete") == 0 {
		delete(m, key)
		return &change.Change{Op: change.Delete, Old: old}
	}
	sent := []string{rapid.SampledFrom(append(modelKeys, unsent)).Draw(t, "new key"), free(unsent, was[1]), draw(unsent)}
	if m[sent[0]] != nil {
		sent[0] = key
	}
	if sent[0] == key && !full {
		old = nil
	}
	row := m.take(key, sent)
	m[row[0]] = row
	return &change.Change{Op: change.Update, Whole: !slices.Contains(sent, unsent) && rapid.Bool().Draw(t, "known"), Old: old, New: tupleOf(sent...)}
}

// write applies rows as one statement would: it finds them all as they were before, and checks each as it is written.
func (m model) write(t *rapid.T, rows []netRow, unique bool) {
	unwritten := maps.Clone(m)
	for _, r := range rows {
		row := textsOf(r.after)
		if r.before != nil {
			key := textsOf(r.before)[0]
			require.Contains(t, unwritten, key)
			delete(unwritten, key)
			row = m.take(key, row)
		}
		if r.after != nil {
			require.NotContains(t, m, row[0])
			require.False(t, unique && m.holds(row[1]))
			m[row[0]] = row
		}
	}
}

func TestFoldHasTheEffectOfTheChangesInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source, full := model{"1": {"1", "a", "y"}, "2": {"2", "b", "y"}, "10": {"10", null, "z"}}, rapid.Bool().Draw(t, "full identity")
		target := maps.Clone(source)
		changes := make([]*change.Change, rapid.IntRange(0, 30).Draw(t, "changes"))
		for i := range changes {
			changes[i] = source.randomChange(t, full)
		}
		contested := []int{1}[:rapid.IntRange(0, 1).Draw(t, "contested")]
		net, ok := fold(changes, []int{0}, contested)
		require.True(t, ok)
		for _, row := range net.updates {
			require.NotContains(t, textsOf(row.after), unsent)
		}
		for _, rows := range slices.Concat([][]netRow{net.deletes, net.updates, net.partialUpdates}, net.rounds, [][]netRow{net.inserts}) {
			target.write(t, rows, len(contested) > 0)
		}
		require.Equal(t, source, target)
	})
}

func TestHotRowIsWrittenOnceForEachKeyThatItTakes(t *testing.T) {
	update := func(key, value string) *change.Change {
		return &change.Change{Op: change.Update, New: tupleOf(key, value)}
	}
	move := &change.Change{Op: change.Update, Old: tupleOf("1", null), New: tupleOf("2", "c")}
	net, _ := fold([]*change.Change{update("1", "a"), update("1", "b"), move, update("2", "d"), update("2", "e")}, []int{0}, nil)
	require.Equal(t, netEffect{rounds: [][]netRow{{{move.Old, tupleOf("2", "e")}}}}, net)
}

func TestKeylessFoldKeepsCountOfDuplicates(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.SampledFrom([]string{"a", "b", null})
		source := rapid.SliceOfN(rapid.SliceOfN(value, 2, 2), 0, 6).Draw(t, "rows")
		target := slices.Clone(source)
		changes := make([]*change.Change, rapid.IntRange(0, 20).Draw(t, "changes"))
		for i := range changes {
			at, row := rapid.IntRange(-1, len(source)-1).Draw(t, "row"), rapid.SliceOfN(value, 2, 2).Draw(t, "new")
			switch {
			case at < 0:
				changes[i], source = &change.Change{Op: change.Insert, New: tupleOf(row...)}, append(source, row)
			case rapid.Bool().Draw(t, "update"):
				changes[i] = &change.Change{Op: change.Update, Old: tupleOf(source[at]...), New: tupleOf(row[0], unsent)}
				source[at] = []string{row[0], source[at][1]}
			default:
				changes[i] = &change.Change{Op: change.Delete, Old: tupleOf(source[at]...)}
				source = slices.Delete(source, at, at+1)
			}
		}
		net, ok := foldKeyless(changes)
		require.True(t, ok)
		for _, r := range slices.Concat(net.deletes, net.updates) {
			at := slices.IndexFunc(target, func(row []string) bool { return slices.Equal(row, textsOf(r.before)) })
			require.NotEqual(t, -1, at)
			target = slices.Delete(target, at, at+1)
		}
		for _, r := range slices.Concat(net.updates, net.inserts) {
			target = append(target, textsOf(r.after))
		}
		require.ElementsMatch(t, source, target)
	})
}

func TestFoldDeclinesWhatNoKeyedTableCouldSend(t *testing.T) {
	insert, remove := &change.Change{Op: change.Insert, New: tupleOf("1")}, &change.Change{Op: change.Delete, Old: tupleOf("1")}
	for name, changes := range map[string][]*change.Change{
		"moved onto a row":     {insert, {Op: change.Update, Old: tupleOf("2"), New: tupleOf("1")}},
		"moved to a null key":  {{Op: change.Update, Old: tupleOf("2"), New: tupleOf(null)}},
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
	net, _ := fold(changes, []int{0, 1}, nil)
	var keys []string
	for _, row := range net.updates {
		keys = append(keys, fmt.Sprint(textsOf(row.after)))
	}
	require.Equal(t, []string{"[1 11]", "[9 1]", "[11 1]"}, keys)
}
