package pg

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestQuoting(t *testing.T) {
	name := Name{Schema: "app_1", Name: `A."b"`}
	require.Equal(t, `"app_1"."A.""b"""`, name.Quoted())
	require.Equal(t, `app_1."A.""b"""`, name.String())
	require.Equal(t, `U&"a\000A"`, Display("a\n"))
	require.Equal(t, `'it''s \'`, Literal(`it's \`))
}
