package follow

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/change"
)

func TestColumnsOfAnUnknownShapeAreWithheldIfInDoubt(t *testing.T) {
	known := &shape{OID: 1, Kind: table, Columns: []column{
		{Number: 1, Name: "id", Sent: true}, {Number: 2, Name: "name", Sent: true}, {Number: 3, Name: "secret", Sent: true, Withheld: []string{"once.secret"}},
	}}
	rules, err := catalog.Filter{ExcludeColumns: []string{"once.secret", "*.pin"}}.Parse()
	require.NoError(t, err)
	for streamed, want := range map[string][]int{
		"id name secret more": {2}, "id name secret pin": {2, 3}, "id secret": {1}, "id title secret": {2},
		"id name renamed": {0, 1, 2}, "id secret name": {0, 1, 2}, "id name": {0, 1}, "id name renamed secret": {0, 1, 2, 3},
	} {
		relation := &change.Relation{OID: 1}
		for _, name := range strings.Fields(streamed) {
			relation.Columns = append(relation.Columns, change.Column{Name: name})
		}
		v := &view{shapes: shapes{known.key(): known}}
		require.Equal(t, want, v.suspects(known, relation, rules, namesHold(known.sent(), relation)), streamed)
	}
}
