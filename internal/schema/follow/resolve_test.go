package follow

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

func TestNumbersOf(t *testing.T) {
	t.Parallel()
	added := epoch{Before: []int16{1, 3}, After: []int16{1, 3, 4, 5}}
	dropped := epoch{Before: []int16{1, 2, 3, 4}, After: []int16{1, 4}}
	for name, c := range map[string]struct {
		epoch epoch
		count int
		want  []int16
	}{
		"fewer than ever":        {added, 1, nil},
		"before adding":          {added, 2, []int16{1, 3}},
		"between two additions":  {added, 3, []int16{1, 3, 4}},
		"after adding":           {added, 4, []int16{1, 3, 4, 5}},
		"more than ever":         {added, 5, nil},
		"before dropping":        {dropped, 4, []int16{1, 2, 3, 4}},
		"between two drops":      {dropped, 3, nil},
		"after dropping":         {dropped, 2, []int16{1, 4}},
		"added and dropped":      {epoch{Before: []int16{1, 2}, After: []int16{1, 3}}, 2, nil},
		"sent from in between":   {epoch{Before: []int16{1, 3}, After: []int16{1, 2, 3}}, 3, nil},
		"only renamed or recast": {epoch{Before: []int16{1, 2}, After: []int16{1, 2}}, 2, []int16{1, 2}},
	} {
		got, ok := c.epoch.numbersOf(c.count)
		require.Equal(t, c.want, got, name)
		require.Equal(t, c.want != nil, ok, name)
	}
}

func TestResolve(t *testing.T) {
	t.Parallel()
	const oid = 7
	// (id, a, b, c) lost b before 100 and c before 200. The target kept only b, and a is now z.
	narrowed := &shape{
		OID: oid, Kind: table,
		Columns: []column{{Number: 1, Name: "id", Sent: true}, {Number: 2, Name: "z", Sent: true}, {Number: 5, Name: "unsent"}},
		history: history{Retired: map[int16]string{3: "b_kept"}, Epochs: []epoch{
			{Until: 100, Before: []int16{1, 2, 3, 4}, After: []int16{1, 2, 4}},
			{Until: 200, Before: []int16{1, 2, 4}, After: []int16{1, 2}},
		}},
	}
	for name, c := range map[string]struct {
		// A star marks a key column.
		streamed   string
		commit     pg.LSN
		waiting    bool
		want       []string
		unfollowed bool
	}{
		"oldest shape":               {streamed: "id* a b c", commit: 99, want: []string{"id", "z", "b_kept", ""}},
		"oldest shape, too late":     {streamed: "id* a b c", commit: 100},
		"middle shape":               {streamed: "id* a c", commit: 100, want: []string{"id", "z", ""}},
		"its key is gone":            {streamed: "id a c*", commit: 100},
		"present shape":              {streamed: "id* z", commit: 900, want: []string{"id", "z"}},
		"a name that came and went":  {streamed: "id* y", commit: 299, want: []string{"id", "z"}},
		"a name not yet seen":        {streamed: "id* y", commit: 300, unfollowed: true},
		"a column not yet seen":      {streamed: "id* z y", commit: 300, unfollowed: true},
		"a column that came or went": {streamed: "id* z y", commit: 299},
		"waiting for the user":       {streamed: "id* y", commit: 299, waiting: true, unfollowed: true},
		"fits while waiting":         {streamed: "id* z", commit: 299, waiting: true, want: []string{"id", "z"}},
	} {
		relation := &change.Relation{OID: oid}
		for field := range strings.FieldsSeq(c.streamed) {
			columnName, isKey := strings.CutSuffix(field, "*")
			relation.Columns = append(relation.Columns, change.Column{Name: columnName, Key: isKey})
		}
		columns := &view{shapes: shapes{narrowed.key(): narrowed}, followed: 300, waiting: map[uint32]bool{oid: c.waiting}}
		got, err := columns.columns(&change.Change{Relation: relation, Commit: c.commit})
		if c.unfollowed {
			require.ErrorIs(t, err, origin.ErrUnfollowed, name)
			continue
		}
		require.NoError(t, err, name)
		require.Equal(t, c.want, got, name)
	}
}
