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
		"postgres://app:why?@a,b/shop":                         true,
		"hostaddr=127.0.0.1,::1 dbname=shop":                   true,
		"host=a,b dbname=shop":                                 true,
		"postgres://a,b/shop?target_session_attrs=any":         false,
		"host=a,b dbname=shop target_session_attrs='standby' ": false,
	} {
		endpoint, command, child := prepareChild(t, connString)
		require.Equal(t, "shop", child.Database)
		require.Equal(t, primary, strings.Contains(command.String(), "primary"), connString)
		require.Equal(t, primary || strings.Contains(connString, "standby"), endpoint.ConnConfig().ValidateConnect != nil, connString)
	}
}

func TestHostaddrSaysWhereEachHostIs(t *testing.T) {
	t.Setenv("PGHOST", "")
	for connString, want := range map[string]struct{ addresses, certifiedAs string }{
		"host=db hostaddr=127.0.0.2 port=1":                          {"127.0.0.2:1", "db"},
		"host=db,db hostaddr=127.0.0.2,::1 port=1,2":                 {"127.0.0.2:1,[::1]:2", "db"},
		"postgres://a:1,[::2]:2?hostaddr=::1,127.0.0.3":              {"[::1]:1,127.0.0.3:2", "a"},
		"hostaddr=127.0.0.2,127.0.0.3 port=1,2 sslmode=verify-full":  {"127.0.0.2:1,127.0.0.3:2", "127.0.0.2"},
		"host=/tmp hostaddr=127.0.0.2 port=1 sslmode=verify-full":    {"127.0.0.2:1", "127.0.0.2"},
		"postgres://app:x@:1?hostaddr=127.0.0.2&sslmode=verify-full": {"127.0.0.2:1", "127.0.0.2"},
	} {
		endpoint, command, _ := prepareChild(t, connString)
		require.Equal(t, want.addresses, strings.Join(endpoint.addresses(), ","), connString)
		require.Equal(t, want.certifiedAs, endpoint.config.TLSConfig.ServerName, connString)
		require.NotContains(t, endpoint.config.RuntimeParams, "hostaddr")
		require.Contains(t, command.String(), "hostaddr=")
	}
	for _, connString := range []string{"host=a,b hostaddr=127.0.0.1", "host=a hostaddr=127.0.0.1,::1", "hostaddr=db"} {
		_, err := ParseEndpoint(Source, connString)
		require.ErrorContains(t, err, "not one numeric address for each host", connString)
	}
}
