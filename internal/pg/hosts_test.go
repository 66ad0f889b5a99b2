package pg

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlySeveralHostsWithoutAChoiceMeanThePrimary(t *testing.T) {
	t.Setenv("PGTARGETSESSIONATTRS", "")
	for connString, primary := range map[string]bool{
		"postgres://a/shop":                                    false,
		"postgres://a,b/shop":                                  true,
		"postgres://a:1,a:2/shop?sslmode=disable":              true,
		"host=a,b dbname=shop":                                 true,
		"postgres://a,b/shop?target_session_attrs=any":         false,
		"host=a,b dbname=shop target_session_attrs='standby' ": false,
	} {
		endpoint, err := ParseEndpoint(Source, connString)
		require.NoError(t, err)
		command, err := endpoint.Command(t.Context(), t.TempDir(), "pg_dump")
		require.NoError(t, err)
		require.Equal(t, primary, strings.Contains(command.String(), "primary"), connString)
		require.Equal(t, primary || strings.Contains(connString, "standby"), endpoint.ConnConfig().ValidateConnect != nil, connString)
	}
}
